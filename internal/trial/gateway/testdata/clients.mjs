// Asks the gateway as a user of each maker's own library would, and prints the text and the call that came back.
import { createRequire } from "node:module";

const [modules, format, url, apiKey, streamed] = process.argv.slice(2);
const require = createRequire(modules + "/");
const messages = [{ role: "user", content: "go" }];
const stream = streamed === "true";

const ask = {
  async anthropic() {
    const { messages: api } = new (require("@anthropic-ai/sdk").Anthropic)({ baseURL: url, apiKey });
    const request = { model: "m", max_tokens: 100, messages };
    const { content } = await (stream ? api.stream(request).finalMessage() : api.create(request));
    return [content[0].text, content[1].input];
  },
  async openai() {
    const { completions: api } = new (require("openai").OpenAI)({ baseURL: url + "/v1", apiKey }).chat;
    const request = { model: "m", messages };
    const { message } = (await (stream ? api.stream(request).finalChatCompletion() : api.create(request))).choices[0];
    return [message.content, JSON.parse(message.tool_calls[0].function.arguments)];
  },
  async "openai-responses"() {
    const { responses: api } = new (require("openai").OpenAI)({ baseURL: url + "/v1", apiKey });
    const request = { model: "m", input: "go" };
    const { output } = await (stream ? api.stream(request).finalResponse() : api.create(request));
    return [output[0].content[0].text, JSON.parse(output[1].arguments)];
  },
};

console.log(JSON.stringify(await ask[format]().catch((error) => ({ failed: error.message }))));
