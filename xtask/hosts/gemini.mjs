// Gemini CLI, and its model's side of the Gemini API.
import path from "node:path";

/** How a briefing tells of a command that failed. */
export const failure = "failed";
/** It tells hooks nothing of an automatic compression. */
export const compaction = [];

export async function prepare(site) {
  site.env.GOOGLE_GEMINI_BASE_URL = await site.listen((url) => answer(site, url));
  site.env.GEMINI_API_KEY = "made-up";
  const write = (name, value) => site.write(path.join(site.home, ".gemini", name), JSON.stringify(value));
  write("trustedFolders.json", { [site.project]: "TRUST_FOLDER" });
  write("settings.json", {
    security: { auth: { selectedType: "gemini-api-key" } },
    general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    privacy: { usageStatisticsEnabled: false },
    telemetry: { enabled: false },
  });
}

export function talk(site, prompt, isContinued) {
  const which = isContinued ? ["--resume", "latest"] : [];
  return site.run("gemini", "--model", "gemini-2.5-pro", "--approval-mode", "yolo", ...which, "-p", prompt);
}

function answer(site, url) {
  const isTurn = url.includes(":streamGenerateContent");
  const step = isTurn ? site.steps.shift() : undefined;
  const part = step ? { functionCall: callFor(step) } : { text: "Done." };
  const reply = {
    candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }],
    usageMetadata: { promptTokenCount: 10, candidatesTokenCount: 1, totalTokenCount: 11 },
  };
  return isTurn ? [reply] : reply;
}

function callFor({ tool, input, command, file, before, after }) {
  if (tool) return { name: `mcp_casebook_${tool}`, args: input };
  if (command) return { name: "run_shell_command", args: { command } };
  return { name: "replace", args: { file_path: file, instruction: "Fix it", old_string: before, new_string: after } };
}
