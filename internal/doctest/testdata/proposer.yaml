# The proposer of OpenEvolve and ShinkaEvolve: it has the agent check its work.
rules:
  - replies:
      - text: |
          ```python
          # EVOLVE-BLOCK-START

          from cavesson import harness

          reminders = ["Check your work before you finish."]


          @harness.on_stop
          def review(stop):
              if reminders:
                  stop.continue_with(reminders.pop())

          # EVOLVE-BLOCK-END
          ```
