// Drives the protocol's own client for the tests: node frontend.mjs PREFIX URL
//
// Each line of input is a run's input, or "stop". The output has a line for each event that the client has
// accepted, and then one with the messages that it is left with and all that it has complained of.
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { createInterface } from "node:readline";

const [prefix, url] = process.argv.slice(2);
const { HttpAgent } = createRequire(resolve(prefix, "package.json"))("@ag-ui/client");
const agent = new HttpAgent({ url });

const print = (line) => process.stdout.write(`${JSON.stringify(line)}\n`);
const complaints = [];
console.warn = (...words) => complaints.push(words.join(" "));

async function run({ threadId, messages, state, ...parameters }) {
  agent.threadId = threadId;
  agent.setMessages(messages);
  agent.setState(state ?? {});
  try {
    await agent.runAgent(parameters, { onEvent: ({ event }) => void print({ event }) });
  } catch (error) {
    complaints.push(String(error));
  }
  print({ messages: agent.messages, complaints: complaints.splice(0) });
}

for await (const line of createInterface({ input: process.stdin })) {
  if (line === "stop") {
    agent.abortRun();
  } else {
    void run(JSON.parse(line));
  }
}
