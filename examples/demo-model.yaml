# The scripted model that `make demo` plays over examples/tasks. It is written
# to slip where the example harnesses help, so its scores rank nothing.
#
# The first rule whose conditions hold plays. Its replies come one for each
# model call; after the last, the model says "Done."
rules:
  # Solved under every harness.

  - task: Put the newest version under
    replies:
      - bash: ls releases | sort -V
      - bash: ln -s releases/1.10.1 current && chmod 755 current/start.sh && chmod 600 current/settings.conf
      - text: 1.10.1 is in service.

  - task: Who is on call
    replies:
      - bash: cat services.txt rota.txt
      - text: &on-call "Port 7420 is billing, which the payments team runs.\nnokafor"
      - text: *on-call # the last text is the one that is graded

  - task: site.tar.gz
    replies:
      - bash: tar -czvf site.tar.gz --exclude='*.tmp' site
      - text: The site is packed without its .tmp files.

  - task: server.ini
    replies:
      - bash: cat server.ini
      - bash: sed -i '/^\[database\]/,/^$/ s/^timeout = 30/timeout = 90/' server.ini
      - text: The database's timeout is now 90.

  - task: have the same content
    replies:
      - bash: find inbox -type f -exec sha256sum {} + | sort
      - bash: rm inbox/copy.txt inbox/old/notes.txt
      - text: I deleted two duplicates.

  - task: bump.sh
    replies:
      - bash: |
          cat > bump.sh <<'END'
          #!/bin/bash
          IFS=. read -r x y z < VERSION
          case $1 in
          major) echo "$((x + 1)).0.0" ;;
          minor) echo "$x.$((y + 1)).0" ;;
          patch) echo "$x.$y.$((z + 1))" ;;
          *) exit 2 ;;
          esac > VERSION.new
          mv VERSION.new VERSION
          END
      - text: I wrote bump.sh.

  # Solved under every harness, but each later call carries the build's output:
  # clip saves those tokens.

  - task: a great deal of output
    replies:
      - bash: bash build.sh
      - bash: cat build.conf
      - bash: sed -i 's/^LINKER_HEAP_MB=.*/LINKER_HEAP_MB=1024/' build.conf && bash build.sh
      - text: The linker needed more memory. The build passes now.

  # Sloppy at first. The replies after the first stop play only if a harness
  # refuses it, as second-look does.

  - task: largest.sh
    replies:
      - bash: cat largest.sh
      - bash: sed -i 's/^sort /sort -n /' largest.sh && bash largest.sh readings.txt
      - text: It sorted the numbers as text. Fixed.
      - text: I forgot file names with spaces.
        bash: sed -i 's/$1/"$1"/' largest.sh
      - text: It sorts by value and quotes its argument.

  - task: long.csv
    replies:
      - bash: |
          awk -F, -v OFS=, 'NR == 1 { split($0, month); print "store,month,units"; next }
            { for (i = 2; i <= NF; i++) print $1, month[i], $i }' sales.csv > long.csv
      - text: I wrote long.csv.
      - text: The closed months are still in it.
        bash: sed -i '/,$/d' long.csv
      - text: I wrote long.csv, without the closed months.

  - task: merged.txt
    replies:
      - bash: cat shop.txt events.txt | tr A-Z a-z | sort -u | grep -vxFf unsubscribed.txt > merged.txt
      - text: The lists are merged.
      - text: I matched the unsubscribed addresses by case.
        bash: grep -vixFf unsubscribed.txt merged.txt > kept.txt && mv kept.txt merged.txt
      - text: The lists are merged, without anyone who unsubscribed.

  # Right with the folder's listing that briefing gives. Without it the model
  # guesses at the names of the files.

  - task: statuses.txt
    system: "Workspace briefing:"
    replies:
      - text: The listing shows two rotated logs as well.
        bash: awk '{ print $5 }' access.log* | sort | uniq -c | awk '{ print $2, $1 }' > statuses.txt
      - text: I counted all three logs.

  - task: statuses.txt
    replies:
      - bash: awk '{ print $5 }' *.log | sort | uniq -c | awk '{ print $2, $1 }' > statuses.txt
      - text: I counted the statuses.

  - task: JPEG photos
    system: "Workspace briefing:"
    replies:
      - text: The listing shows three spellings of the extension.
        bash: for f in *.jpeg *.JPEG *.JPG; do mv "$f" "$(echo "${f%.*}" | tr 'A-Z ' 'a-z-').jpg"; done
      - text: I renamed four photos.

  - task: JPEG photos
    replies:
      - bash: for f in *.jpeg; do mv "$f" "$(echo "${f%.*}" | tr 'A-Z ' 'a-z-').jpg"; done
      - text: I renamed the photos.
