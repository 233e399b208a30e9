// Code generated from hooks.proto. DO NOT EDIT.

use crate::abi::*;
use crate::wire::{Fields, Malformed, Reader, Value, Writer};

impl Value for Hook {
    fn put(&self, w: &mut Writer) {
        w.varint(*self as u64);
    }

    fn merge(&mut self, r: &mut Reader) -> Result<(), Malformed> {
        *self = match r.varint()? {
            1 => Self::Start,
            2 => Self::BeforeModel,
            3 => Self::AfterModel,
            4 => Self::BeforeTool,
            5 => Self::AfterTool,
            6 => Self::Stop,
            7 => Self::Learn,
            _ => Self::default(),
        };
        Ok(())
    }
}

impl Value for Effect {
    fn put(&self, w: &mut Writer) {
        w.varint(*self as u64);
    }

    fn merge(&mut self, r: &mut Reader) -> Result<(), Malformed> {
        *self = match r.varint()? {
            1 => Self::Exec,
            2 => Self::Model,
            3 => Self::Attempt,
            4 => Self::Files,
            5 => Self::Agent,
            _ => Self::default(),
        };
        Ok(())
    }
}

impl Value for Role {
    fn put(&self, w: &mut Writer) {
        w.varint(*self as u64);
    }

    fn merge(&mut self, r: &mut Reader) -> Result<(), Malformed> {
        *self = match r.varint()? {
            1 => Self::User,
            2 => Self::Assistant,
            3 => Self::System,
            _ => Self::default(),
        };
        Ok(())
    }
}

impl Value for ToolKind {
    fn put(&self, w: &mut Writer) {
        w.varint(*self as u64);
    }

    fn merge(&mut self, r: &mut Reader) -> Result<(), Malformed> {
        *self = match r.varint()? {
            1 => Self::Shell,
            2 => Self::Read,
            3 => Self::Edit,
            _ => Self::default(),
        };
        Ok(())
    }
}

impl Value for Effort {
    fn put(&self, w: &mut Writer) {
        w.varint(*self as u64);
    }

    fn merge(&mut self, r: &mut Reader) -> Result<(), Malformed> {
        *self = match r.varint()? {
            1 => Self::Low,
            2 => Self::Medium,
            3 => Self::High,
            _ => Self::default(),
        };
        Ok(())
    }
}

impl Value for Finish {
    fn put(&self, w: &mut Writer) {
        w.varint(*self as u64);
    }

    fn merge(&mut self, r: &mut Reader) -> Result<(), Malformed> {
        *self = match r.varint()? {
            1 => Self::Done,
            2 => Self::ToolCalls,
            3 => Self::Length,
            4 => Self::Refused,
            _ => Self::default(),
        };
        Ok(())
    }
}

impl Value for ErrorKind {
    fn put(&self, w: &mut Writer) {
        w.varint(*self as u64);
    }

    fn merge(&mut self, r: &mut Reader) -> Result<(), Malformed> {
        *self = match r.varint()? {
            1 => Self::Invalid,
            2 => Self::TooLong,
            3 => Self::Budget,
            4 => Self::NotFound,
            _ => Self::default(),
        };
        Ok(())
    }
}

impl Fields for Manifest {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(8, &self.revision);
        w.plain(18, &self.name);
        w.packed(26, &self.hooks);
        w.each(34, &self.tools);
        w.packed(42, &self.effects);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            8 => self.revision.merge(r),
            18 => self.name.merge(r),
            26 => r.packed(&mut self.hooks),
            24 => r.push(&mut self.hooks),
            34 => r.push(&mut self.tools),
            42 => r.packed(&mut self.effects),
            40 => r.push(&mut self.effects),
            _ => r.skip(tag),
        }
    }
}

impl Fields for Tool {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.name);
        w.plain(18, &self.description);
        w.plain(26, &self.schema);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.name.merge(r),
            18 => self.description.merge(r),
            26 => self.schema.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for ToolCall {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.id);
        w.plain(18, &self.name);
        w.plain(26, &self.arguments);
        w.plain(32, &self.kind);
        w.plain(42, &self.command);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.id.merge(r),
            18 => self.name.merge(r),
            26 => self.arguments.merge(r),
            32 => self.kind.merge(r),
            42 => self.command.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for ToolResult {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.call_id);
        w.plain(18, &self.output);
        w.plain(24, &self.is_error);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.call_id.merge(r),
            18 => self.output.merge(r),
            24 => self.is_error.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for Image {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.media_type);
        w.plain(18, &self.data);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.media_type.merge(r),
            18 => self.data.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for Message {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(8, &self.role);
        w.plain(18, &self.text);
        w.each(26, &self.tool_calls);
        w.each(34, &self.tool_results);
        w.each(42, &self.images);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            8 => self.role.merge(r),
            18 => self.text.merge(r),
            26 => r.push(&mut self.tool_calls),
            34 => r.push(&mut self.tool_results),
            42 => r.push(&mut self.images),
            _ => r.skip(tag),
        }
    }
}

impl Fields for ModelParams {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.model);
        w.plain(16, &self.effort);
        w.each(25, &self.temperature);
        w.plain(32, &self.max_output_tokens);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.model.merge(r),
            16 => self.effort.merge(r),
            25 => self.temperature.get_or_insert_default().merge(r),
            32 => self.max_output_tokens.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for Error {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(8, &self.kind);
        w.plain(18, &self.message);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            8 => self.kind.merge(r),
            18 => self.message.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for Budget {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(8, &self.model_calls);
        w.plain(16, &self.tokens);
        w.plain(24, &self.time_ms);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            8 => self.model_calls.merge(r),
            16 => self.tokens.merge(r),
            24 => self.time_ms.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for Event {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(8, &self.hook);
        w.plain(16, &self.turn);
        w.plain(24, &self.elapsed_ms);
        w.each(34, &self.left);
        w.plain(40, &self.seed);
        w.plain(50, &self.conversation);
        w.plain(56, &self.sub_agent);
        w.each(130, &self.start);
        w.each(138, &self.before_model);
        w.each(146, &self.after_model);
        w.each(154, &self.before_tool);
        w.each(162, &self.after_tool);
        w.each(170, &self.stop);
        w.each(178, &self.learn);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            8 => self.hook.merge(r),
            16 => self.turn.merge(r),
            24 => self.elapsed_ms.merge(r),
            34 => self.left.get_or_insert_default().merge(r),
            40 => self.seed.merge(r),
            50 => self.conversation.merge(r),
            56 => self.sub_agent.merge(r),
            130 => self.start.get_or_insert_default().merge(r),
            138 => self.before_model.get_or_insert_default().merge(r),
            146 => self.after_model.get_or_insert_default().merge(r),
            154 => self.before_tool.get_or_insert_default().merge(r),
            162 => self.after_tool.get_or_insert_default().merge(r),
            170 => self.stop.get_or_insert_default().merge(r),
            178 => self.learn.get_or_insert_default().merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for Start {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.instruction);
        w.plain(18, &self.agent);
        w.packed(26, &self.hooks);
        w.packed(34, &self.effects);
        w.each(42, &self.tools);
        w.plain(48, &self.can_define_tools);
        w.each(58, &self.models);
        w.plain(66, &self.workdir);
        w.plain(74, &self.memory);
        w.plain(80, &self.attempt);
        w.plain(90, &self.attempt_input);
        w.plain(96, &self.context_window);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.instruction.merge(r),
            18 => self.agent.merge(r),
            26 => r.packed(&mut self.hooks),
            24 => r.push(&mut self.hooks),
            34 => r.packed(&mut self.effects),
            32 => r.push(&mut self.effects),
            42 => r.push(&mut self.tools),
            48 => self.can_define_tools.merge(r),
            58 => r.push(&mut self.models),
            66 => self.workdir.merge(r),
            74 => self.memory.merge(r),
            80 => self.attempt.merge(r),
            90 => self.attempt_input.merge(r),
            96 => self.context_window.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for BeforeModel {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.messages);
        w.plain(16, &self.tokens_used);
        w.plain(24, &self.context_tokens);
        w.plain(32, &self.dropped);
        w.plain(40, &self.context_window);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => r.push(&mut self.messages),
            16 => self.tokens_used.merge(r),
            24 => self.context_tokens.merge(r),
            32 => self.dropped.merge(r),
            40 => self.context_window.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for AfterModel {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.reply);
        w.plain(16, &self.finish);
        w.each(26, &self.error);
        w.plain(32, &self.input_tokens);
        w.plain(40, &self.output_tokens);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.reply.get_or_insert_default().merge(r),
            16 => self.finish.merge(r),
            26 => self.error.get_or_insert_default().merge(r),
            32 => self.input_tokens.merge(r),
            40 => self.output_tokens.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for AfterTool {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.call);
        w.plain(18, &self.output);
        w.plain(24, &self.exit_code);
        w.plain(32, &self.duration_ms);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.call.get_or_insert_default().merge(r),
            18 => self.output.merge(r),
            24 => self.exit_code.merge(r),
            32 => self.duration_ms.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for Stop {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.final_text);
        w.plain(16, &self.refused);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.final_text.merge(r),
            16 => self.refused.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for Learn {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.examples);
        w.plain(18, &self.memory);
        w.plain(24, &self.max_memory_bytes);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => r.push(&mut self.examples),
            18 => self.memory.merge(r),
            24 => self.max_memory_bytes.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for Example {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.instruction);
        w.each(18, &self.labels);
        w.each(26, &self.episode);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.instruction.merge(r),
            18 => r.push(&mut self.labels),
            26 => self.episode.get_or_insert_default().merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for Episode {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.messages);
        w.plain(18, &self.final_text);
        w.plain(25, &self.reward);
        w.each(34, &self.notes);
        w.plain(42, &self.ended_by);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => r.push(&mut self.messages),
            18 => self.final_text.merge(r),
            25 => self.reward.merge(r),
            34 => r.push(&mut self.notes),
            42 => self.ended_by.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for Decision {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.notes);
        w.each(18, &self.end);
        w.plain(24, &self.adopt);
        w.each(130, &self.start);
        w.each(138, &self.before_model);
        w.each(146, &self.after_model);
        w.each(154, &self.before_tool);
        w.each(162, &self.after_tool);
        w.each(170, &self.stop);
        w.each(178, &self.learn);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => r.push(&mut self.notes),
            18 => self.end.get_or_insert_default().merge(r),
            24 => self.adopt.merge(r),
            130 => self.start.get_or_insert_default().merge(r),
            138 => self.before_model.get_or_insert_default().merge(r),
            146 => self.after_model.get_or_insert_default().merge(r),
            154 => self.before_tool.get_or_insert_default().merge(r),
            162 => self.after_tool.get_or_insert_default().merge(r),
            170 => self.stop.get_or_insert_default().merge(r),
            178 => self.learn.get_or_insert_default().merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for StartDecision {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.system);
        w.plain(18, &self.append_system);
        w.each(26, &self.task);
        w.plain(34, &self.append_task);
        w.each(42, &self.tools);
        w.each(50, &self.hide_tools);
        w.each(58, &self.params);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.system.get_or_insert_default().merge(r),
            18 => self.append_system.merge(r),
            26 => self.task.get_or_insert_default().merge(r),
            34 => self.append_task.merge(r),
            42 => r.push(&mut self.tools),
            50 => r.push(&mut self.hide_tools),
            58 => self.params.get_or_insert_default().merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for HistoryEdit {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(8, &self.from);
        w.plain(16, &self.to);
        w.each(26, &self.messages);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            8 => self.from.merge(r),
            16 => self.to.merge(r),
            26 => r.push(&mut self.messages),
            _ => r.skip(tag),
        }
    }
}

impl Fields for BeforeModelDecision {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.edits);
        w.each(18, &self.append);
        w.each(26, &self.params);
        w.each(34, &self.append_once);
        w.each(42, &self.system);
        w.plain(50, &self.append_system);
        w.each(58, &self.tools);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => r.push(&mut self.edits),
            18 => r.push(&mut self.append),
            26 => self.params.get_or_insert_default().merge(r),
            34 => r.push(&mut self.append_once),
            42 => self.system.get_or_insert_default().merge(r),
            50 => self.append_system.merge(r),
            58 => self.tools.get_or_insert_default().merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for ToolList {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.keep);
        w.each(18, &self.add);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => r.push(&mut self.keep),
            18 => r.push(&mut self.add),
            _ => r.skip(tag),
        }
    }
}

impl Fields for AfterModelDecision {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.retry);
        w.each(18, &self.text);
        w.each(26, &self.tool_calls);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.retry.get_or_insert_default().merge(r),
            18 => self.text.get_or_insert_default().merge(r),
            26 => self.tool_calls.get_or_insert_default().merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for ToolCallList {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.calls);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => r.push(&mut self.calls),
            _ => r.skip(tag),
        }
    }
}

impl Fields for BeforeToolDecision {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.command);
        w.each(18, &self.arguments);
        w.each(26, &self.deny);
        w.each(34, &self.answer);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.command.get_or_insert_default().merge(r),
            18 => self.arguments.get_or_insert_default().merge(r),
            26 => self.deny.get_or_insert_default().merge(r),
            34 => self.answer.get_or_insert_default().merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for AfterToolDecision {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.output);
        w.plain(18, &self.append);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.output.get_or_insert_default().merge(r),
            18 => self.append.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for StopDecision {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.continue_with);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.continue_with.get_or_insert_default().merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for LearnDecision {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.memory);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.memory.get_or_insert_default().merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for EffectCall {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.exec);
        w.each(18, &self.model);
        w.each(26, &self.attempt);
        w.each(34, &self.read_file);
        w.each(42, &self.write_file);
        w.each(50, &self.agent);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.exec.get_or_insert_default().merge(r),
            18 => self.model.get_or_insert_default().merge(r),
            26 => self.attempt.get_or_insert_default().merge(r),
            34 => self.read_file.get_or_insert_default().merge(r),
            42 => self.write_file.get_or_insert_default().merge(r),
            50 => self.agent.get_or_insert_default().merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for EffectReply {
    fn put_fields(&self, w: &mut Writer) {
        w.each(10, &self.exec);
        w.each(18, &self.model);
        w.each(26, &self.attempt);
        w.each(34, &self.read_file);
        w.each(50, &self.agent);
        w.each(122, &self.error);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.exec.get_or_insert_default().merge(r),
            18 => self.model.get_or_insert_default().merge(r),
            26 => self.attempt.get_or_insert_default().merge(r),
            34 => self.read_file.get_or_insert_default().merge(r),
            50 => self.agent.get_or_insert_default().merge(r),
            122 => self.error.get_or_insert_default().merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for ExecCall {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.command);
        w.plain(18, &self.stdin);
        w.plain(24, &self.timeout_ms);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.command.merge(r),
            18 => self.stdin.merge(r),
            24 => self.timeout_ms.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for ExecReply {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.output);
        w.plain(16, &self.exit_code);
        w.plain(24, &self.timed_out);
        w.plain(32, &self.truncated);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.output.merge(r),
            16 => self.exit_code.merge(r),
            24 => self.timed_out.merge(r),
            32 => self.truncated.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for ModelCall {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.system);
        w.each(18, &self.messages);
        w.each(26, &self.params);
        w.each(34, &self.tools);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.system.merge(r),
            18 => r.push(&mut self.messages),
            26 => self.params.get_or_insert_default().merge(r),
            34 => r.push(&mut self.tools),
            _ => r.skip(tag),
        }
    }
}

impl Fields for ModelReply {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.text);
        w.plain(16, &self.finish);
        w.plain(24, &self.input_tokens);
        w.plain(32, &self.output_tokens);
        w.each(42, &self.tool_calls);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.text.merge(r),
            16 => self.finish.merge(r),
            24 => self.input_tokens.merge(r),
            32 => self.output_tokens.merge(r),
            42 => r.push(&mut self.tool_calls),
            _ => r.skip(tag),
        }
    }
}

impl Fields for ReadFileCall {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.path);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.path.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for ReadFileReply {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.content);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.content.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for WriteFileCall {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.path);
        w.plain(18, &self.content);
        w.plain(24, &self.executable);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.path.merge(r),
            18 => self.content.merge(r),
            24 => self.executable.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for AgentCall {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.task);
        w.plain(18, &self.system);
        w.each(26, &self.tools);
        w.each(34, &self.params);
        w.plain(40, &self.max_model_calls);
        w.plain(48, &self.timeout_ms);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.task.merge(r),
            18 => self.system.merge(r),
            26 => r.push(&mut self.tools),
            34 => self.params.get_or_insert_default().merge(r),
            40 => self.max_model_calls.merge(r),
            48 => self.timeout_ms.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for AgentReply {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.text);
        w.plain(18, &self.ended_by);
        w.plain(24, &self.model_calls);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.text.merge(r),
            18 => self.ended_by.merge(r),
            24 => self.model_calls.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for AttemptCall {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.append_task);
        w.plain(18, &self.input);
        w.plain(24, &self.from);
        w.plain(32, &self.max_model_calls);
        w.plain(40, &self.timeout_ms);
        w.each(50, &self.check);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.append_task.merge(r),
            18 => self.input.merge(r),
            24 => self.from.merge(r),
            32 => self.max_model_calls.merge(r),
            40 => self.timeout_ms.merge(r),
            50 => self.check.get_or_insert_default().merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for AttemptReply {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(8, &self.number);
        w.plain(18, &self.final_text);
        w.plain(26, &self.ended_by);
        w.each(34, &self.files);
        w.each(42, &self.check);
        w.plain(48, &self.model_calls);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            8 => self.number.merge(r),
            18 => self.final_text.merge(r),
            26 => self.ended_by.merge(r),
            34 => r.push(&mut self.files),
            42 => self.check.get_or_insert_default().merge(r),
            48 => self.model_calls.merge(r),
            _ => r.skip(tag),
        }
    }
}

impl Fields for File {
    fn put_fields(&self, w: &mut Writer) {
        w.plain(10, &self.path);
        w.plain(16, &self.deleted);
        w.plain(24, &self.size);
        w.plain(34, &self.content);
    }

    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed> {
        match tag {
            10 => self.path.merge(r),
            16 => self.deleted.merge(r),
            24 => self.size.merge(r),
            34 => self.content.merge(r),
            _ => r.skip(tag),
        }
    }
}
