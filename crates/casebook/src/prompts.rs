//! Chains as MCP prompts, which hosts offer as slash commands.

use chain_runs::Definition;
use rmcp::model::{GetPromptResult, Prompt, PromptArgument, PromptMessage, Role};
use serde_json::{Map, Value, json};

use crate::reply::Hints;

pub(crate) fn describe(chain: &Definition) -> Prompt {
    let arguments = chain.args.iter().map(|own| {
        let mut argument = PromptArgument::new(&own.name).with_required(own.required);
        argument.description.clone_from(&own.description);
        argument
    });
    Prompt::new(&chain.name, chain.description.clone(), Some(arguments.collect()))
}

/// A host may fetch a prompt only to show it, so this starts nothing: it asks the agent to.
pub(crate) fn get(
    chain: &Definition,
    mut args: Map<String, Value>,
) -> Result<GetPromptResult, String> {
    // Hosts send an argument that was left blank as empty text.
    args.retain(|_, value| *value != "");
    chain.bind(args.clone())?;
    let args = Some(args).filter(|args| !args.is_empty());
    let start =
        Hints::Mcp.call("chain", &json!({"action": "start", "name": chain.name, "args": args}));
    let text = format!(
        "Work through casebook's `{}` chain. Begin with this call:\n\n{start}\n\nDo what each \
         step's prompt asks and submit it, until the run is completed.",
        chain.name
    );
    let mut result = GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]);
    result.description.clone_from(&chain.description);
    Ok(result)
}
