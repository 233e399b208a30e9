//! Loop-breaker stops an agent from repeating a command that keeps failing in the same way. It
//! warns at the second failure in a row and denies the next try, until any other tool has run.

#![forbid(unsafe_code)]

use cavesson::{Harness, Text, ToolCall, ToolKind, ToolResult};

cavesson::export!(harness);

const LIMIT: u32 = 2;

/// The last tool call, if it was a shell line that failed.
#[derive(Default)]
struct Streak {
    command: Text,
    output: Text,
    failures: u32,
}

fn harness() -> Harness<Streak> {
    Harness::new(Streak::default())
        .before_tool(guard)
        .after_tool(count)
}

fn guard(streak: &mut Streak, tool: &mut ToolCall) {
    if streak.failures >= LIMIT && tool.call.command == streak.command {
        tool.deny("Nothing has changed since this command last failed. Find the cause first.");
    }
}

fn count(streak: &mut Streak, result: &mut ToolResult) {
    if result.exit_code == 0 || result.call.kind != ToolKind::Shell {
        *streak = Streak::default();
    } else if result.call.command == streak.command && result.output == streak.output {
        streak.failures += 1;
        result.append("[This failed in the same way last time. Try something else.]");
    } else {
        *streak = Streak {
            command: result.call.command.clone(),
            output: result.output.clone(),
            failures: 1,
        };
    }
}

#[cfg(test)]
mod tests {
    use cavesson::testing::Episode;

    #[test]
    fn warns_then_denies_until_something_else_runs() {
        let mut episode = Episode::new(super::harness());
        assert_eq!(episode.ran("make", "no rule", 2), "no rule");
        assert!(episode.shell("make").deny.is_none());
        assert!(episode.ran("make", "no rule", 2).contains("something else"));
        assert!(episode.shell("make").deny.is_some());
        assert!(episode.shell("ls").deny.is_none());
        episode.ran("ls", "", 0);
        assert!(episode.shell("make").deny.is_none());
    }

    #[test]
    fn a_new_error_is_progress() {
        let mut episode = Episode::new(super::harness());
        episode.ran("make", "3 errors", 2);
        assert_eq!(episode.ran("make", "2 errors", 2), "2 errors");
        assert!(episode.shell("make").deny.is_none());
    }
}
