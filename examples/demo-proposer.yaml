# The scripted proposer of `make demo-evolve`. It counts the history to know
# its turn: first a slip, then no real change, then a second look.
# It writes Python or Go, whichever the seed is in.
rules:
  - replies:
      - bash: |
          case $(ls harness.py 2>/dev/null):$(ls /history | wc -l) in
          harness.py:1) echo 'slip = int("one")' >> harness.py ;;
          harness.py:2) echo '# A comment changes no decision.' >> harness.py ;;
          harness.py:*) cat >> harness.py <<'END' ;;


          @harness.on_stop
          def look_again(stop):
              if stop.refused == 0:
                  stop.continue_with("Before you finish, take a second look at the task.")
          END
          :1) echo 'var slip int = "one"' >> main.go ;;
          :2) echo '// A comment changes no module.' >> main.go ;;
          *) cat > look.go <<'END'
          package main

          import "github.com/cavesson-dev/cavesson/guest-sdk/harness"

          func init() {
              looked := false
              harness.OnStop(func(s *harness.Stop) {
                  if !looked {
                      looked = true
                      s.Continue("Before you finish, take a second look at the task.")
                  }
              })
          }
          END
          esac
      - calls: [{name: check_draft, arguments: {}}]
      - text: The agent stops before it has checked its work.
