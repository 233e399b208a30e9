use crate::{Event, Text, abi};

/// The agent's wish to finish.
#[derive(Debug)]
pub struct Stop {
    pub event: Event,
    /// The agent's last message.
    pub final_text: Text,
    /// The stops that the harness has refused so far.
    pub refused: u32,
}

impl Stop {
    pub(crate) fn new(event: Event, told: abi::Stop) -> Self {
        Self {
            event,
            final_text: told.final_text,
            refused: told.refused,
        }
    }

    /// Sends the agent back to work with a message.
    pub fn continue_with(&mut self, message: impl Into<Text>) {
        let decision = self.event.decision.stop.get_or_insert_default();
        let text = decision.continue_with.get_or_insert_default();
        text.push_paragraph(&message.into());
    }
}
