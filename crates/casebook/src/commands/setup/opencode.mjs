// Written by `casebook setup`, which replaces this file while this line is in it.
// An opencode plugin that passes events to `casebook hook`, and its briefings to the model.
import { execFile } from "node:child_process";

const PROGRAM = "casebook";
const TIMEOUT_MS = 10_000;

/** @param {{directory: string}} context */
export const Casebook = async ({ directory }) => {
  /**
   * What the hook prints. A hook that fails must not get in the agent's way, so this never rejects.
   * @type {(event: string, input: object, output?: object) => Promise<string>}
   */
  const send = (event, input, output) =>
    new Promise((resolve) => {
      const message = JSON.stringify({ hook_event_name: event, cwd: directory, input, output });
      const done = (error, printed) => resolve(error ? "" : printed.trim());
      const hook = execFile(PROGRAM, ["hook", "--host", "opencode"], { timeout: TIMEOUT_MS }, done);
      hook.stdin.on("error", () => {}).end(message);
    }).catch(() => "");

  /** @type {Map<string, string>} Each conversation's briefing, from its first prompt in this process. */
  const briefings = new Map();

  return {
    "chat.message": async (input, output) => {
      const { sessionID } = input;
      if (!briefings.has(sessionID)) {
        briefings.set(sessionID, await send("session.created", { sessionID }));
      }
      await send("chat.message", input, output);
    },
    "experimental.chat.system.transform": async ({ sessionID }, output) => {
      if (briefings.get(sessionID)) output.system.push(briefings.get(sessionID));
    },
    "tool.execute.before": async (input, output) => {
      if (input.tool.startsWith("casebook_")) await send("tool.execute.before", input, output);
    },
    "tool.execute.after": async (input, output) => {
      await send("tool.execute.after", input, output);
    },
    "experimental.session.compacting": async (input, output) => {
      const briefing = await send("experimental.session.compacting", input, output);
      briefings.set(input.sessionID, briefing);
      if (briefing) output.context.push(briefing);
    },
  };
};
