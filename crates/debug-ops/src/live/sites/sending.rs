//! Tells the adapter of the breakpoints, and leaves to it as much of the deciding as it can do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use policies::Statement;
use serde_json::json;

use super::Site;
use crate::live::control::{Control, optional};
use crate::live::sources::translate;
use crate::live::starts::Placement;
use crate::{Breakpoint, BreakpointSpec, Error, Location, Result};

impl Control {
    /// Refuses what the adapter would accept and then never act on.
    pub(super) async fn check(&self, breakpoints: &[Breakpoint]) -> Result<()> {
        for Breakpoint { spec, file, .. } in breakpoints {
            if file.is_none() && !self.capabilities.supports_function_breakpoints {
                return Err(Error::Invalid(format!(
                    "the debugger for {} cannot stop at function `{}` by name; use FILE:LINE or FILE:TEXT",
                    self.peer.policy.language(),
                    spec.at
                )));
            }
            if file.as_ref().is_some_and(|file| self.is_foreign(file)) {
                continue;
            }
            let logged = spec.log_pieces()?.into_iter().filter_map(|(_, expression)| expression);
            let conditions =
                spec.condition.iter().map(|condition| ("condition", condition.clone()));
            for (what, expression) in conditions.chain(logged.map(|one| ("log expression", one))) {
                let Some(check) = self.peer.policy.syntax_check(&expression) else { continue };
                match self.client.evaluate(&check, None, "repl").await {
                    Err(dap_client::Error::Refused { message, .. }) => {
                        return Err(self.does_not_parse(what, &expression, spec, &message));
                    }
                    outcome => drop(outcome?),
                }
            }
        }
        Ok(())
    }

    /// Whether `file` is for the run's processes of another language.
    fn is_foreign(&self, file: &Path) -> bool {
        self.peer.process.is_some() && self.shared.policies.is_foreign(&*self.peer.policy, file)
    }

    fn does_not_parse(
        &self,
        what: &str,
        expression: &str,
        spec: &BreakpointSpec,
        message: &str,
    ) -> Error {
        Error::Invalid(format!(
            "{what} `{expression}` at {} does not parse ({}); write a {} expression",
            spec.at,
            message.lines().last().unwrap_or_default(),
            self.peer.policy.language()
        ))
    }

    /// Tells the adapter all the breakpoints of each of `files`.
    pub(in crate::live) async fn send(&mut self, files: BTreeSet<Option<PathBuf>>) -> Result<()> {
        let breakpoints = self.breakpoints();
        self.sites.sent.clone_from(&breakpoints);
        for file in files {
            if file.as_ref().is_some_and(|file| self.is_foreign(file)) {
                continue;
            }
            let own = breakpoints.iter().filter(|breakpoint| breakpoint.file == file);
            let (mut sites, mut answers) = match &file {
                Some(path) => self.send_lines(path, own).await?,
                None => self.send_functions(own).await?,
            };
            self.place(file.as_deref(), &mut sites, &mut answers).await?;
            for (site, answer) in sites.iter_mut().zip(&answers) {
                let own = breakpoints.iter().find(|one| site.members == [one.id]);
                if let Some((spec, message)) =
                    own.map(|one| &one.spec).zip(answer.message.as_deref())
                    && let Some(condition) = &spec.condition
                    && self.peer.policy.is_syntax_error(message)
                {
                    return Err(self.does_not_parse("condition", condition, spec, message));
                }
                site.adapter_id = answer.id;
                self.bind(site, answer);
            }
            self.sites.by_file.insert(file, sites);
        }
        self.forget_starts().await
    }

    async fn send_lines<'a>(
        &mut self,
        file: &Path,
        breakpoints: impl Iterator<Item = &'a Breakpoint>,
    ) -> Result<(Vec<Site>, Vec<dap_client::Breakpoint>)> {
        let (sites, mut lines) = self.group(breakpoints, |breakpoint| breakpoint.line);
        for (line, _) in &lines {
            self.check_hits(file, *line);
        }
        let statements = sites.iter().filter_map(|site| site.sifted.as_ref());
        for other in statements.flat_map(|statement| &statement.other_lines) {
            if lines.iter().all(|(line, _)| line != other) {
                lines.push((*other, None));
            }
        }
        let path = translate(file, self.shared.spec.recipe.target.path_map.iter());
        let path = self.sites.links.get(file).map_or(path.to_string_lossy(), Into::into);
        let mut answers = self.set_lines(file, &path, &lines).await?;
        if !lines.is_empty()
            && answers.iter().all(|answer| !answer.verified)
            && let Some(link) = self.link_to(file).await?
        {
            answers = self.client.set_breakpoints(&link, &lines).await?;
            self.sites.links.insert(file.to_owned(), link);
        }
        // A statement's first line need not have any of its code.
        let bound = lines.iter().zip(&answers).filter(|(_, answer)| answer.verified);
        let bound: Vec<_> = bound.map(|((line, _), _)| *line).collect();
        for (site, answer) in sites.iter().zip(&mut answers) {
            let mut others = site.sifted.iter().flat_map(|statement| &statement.other_lines);
            answer.verified |= others.any(|line| bound.contains(line));
        }
        Ok((sites, answers))
    }

    /// The path by which the compiler reached `file`, if that led through a symbolic link.
    async fn link_to(&self, file: &Path) -> Result<Option<String>> {
        let Some(command) = self.peer.policy.workarounds().sources_command() else {
            return Ok(None);
        };
        let listed = optional(self.client.evaluate(command, None, "repl").await)?;
        let is_link = |path: &&str| {
            Path::new(path) != file && Path::new(path).canonicalize().is_ok_and(|real| real == file)
        };
        Ok(listed.unwrap_or_default().result.lines().find(is_link).map(String::from))
    }

    async fn send_functions<'a>(
        &mut self,
        breakpoints: impl Iterator<Item = &'a Breakpoint>,
    ) -> Result<(Vec<Site>, Vec<dap_client::Breakpoint>)> {
        let policy = &self.peer.policy;
        // A script can tell apart the functions that share a symbol.
        let is_placed = policy.workarounds().placing_command().is_some();
        let (sites, functions) = self.group(breakpoints, |one| {
            let name = one.spec.at.to_string();
            Some((policy.function_symbol(&name), is_placed.then_some(name)))
        });
        let functions = functions.into_iter().map(|((symbol, _), condition)| (symbol, condition));
        let traps = self.sites.traps.iter().map(|trap| (trap.clone(), None));
        let mut symbols: Vec<_> = functions.chain(traps).collect();
        let mut answers = self.send_symbols(&symbols).await?;
        let unbound = answers.iter().take(sites.len()).enumerate().filter(|(_, one)| !one.verified);
        if self.spell_out(&mut symbols, unbound.map(|(index, _)| index)) {
            answers = self.send_symbols(&symbols).await?;
        }
        let traps = answers.iter().skip(sites.len()).take(self.sites.traps.len());
        self.sites.trap_ids = traps.filter_map(|trap| trap.id).collect();
        Ok((sites, answers))
    }

    /// Gives these symbols their full names, with any further ones last. Returns whether any has one.
    fn spell_out(
        &self,
        symbols: &mut Vec<(String, Option<String>)>,
        unbound: impl Iterator<Item = usize>,
    ) -> bool {
        let Some(binary) = &self.sites.binary else { return false };
        let (target, project) =
            (&self.shared.spec.recipe.target, &self.shared.spec.settings.project);
        let mut has_changed = false;
        for index in unbound {
            let Some((symbol, condition)) = symbols.get_mut(index) else { continue };
            let names = self.peer.policy.workarounds().full_names(binary, symbol, target, project);
            let (mut names, condition) = (names.into_iter(), condition.clone());
            let Some(first) = names.next() else { continue };
            *symbol = first;
            symbols.extend(names.map(|name| (name, condition.clone())));
            has_changed = true;
        }
        has_changed
    }

    /// Has the debugger's script move the breakpoints of one file, or those of functions.
    async fn place(
        &self,
        file: Option<&Path>,
        sites: &mut [Site],
        answers: &mut [dap_client::Breakpoint],
    ) -> Result<()> {
        let policy = &self.peer.policy;
        let Some(command) = policy.workarounds().placing_command() else { return Ok(()) };
        let describe = |(site, answer): (&Site, &dap_client::Breakpoint)| {
            let own = self.sites.sent.iter().find(|one| site.members.contains(&one.id))?;
            let statement = self.statement_from(own);
            let condition = own.spec.condition.as_ref().filter(|_| site.adapter_tests);
            Some(json!({
                "id": answer.id,
                "function": file.is_none().then(|| own.spec.at.to_string()),
                "line": own.line,
                "last": statement.as_ref().map(|statement| statement.last).or(own.line),
                "is_loop": statement.is_some_and(|statement| statement.is_loop),
                "condition": condition.and_then(|condition| policy.native_condition(condition)),
            }))
        };
        let path = file.map(|file| translate(file, self.shared.spec.recipe.target.path_map.iter()));
        let described: Vec<_> = sites.iter().zip(&*answers).map(describe).collect();
        let request = json!({
            "file": path.map(|path| path.display().to_string()),
            "sites": described,
            "is_traced": self.shared.spec.recipe.traced_function.is_some(),
        });
        let placements: Vec<Option<Placement>> =
            self.run_script(command, Some(&request)).await?.unwrap_or_default();
        for ((site, answer), placement) in sites.iter_mut().zip(answers).zip(placements) {
            let Some(placement) = placement else { continue };
            (answer.verified, answer.line) = (placement.is_bound, placement.line);
            answer.message = None;
            site.adapter_tests &= placement.tests;
            site.placement = Some(placement);
        }
        Ok(())
    }

    /// The statement that starts on a breakpoint's line.
    pub(super) fn statement_from(&self, breakpoint: &Breakpoint) -> Option<Statement> {
        let line = breakpoint.line?;
        self.statement_at(breakpoint.file.as_deref()?, line).filter(|one| one.first == line)
    }

    /// The answers are in the order of `functions`.
    async fn send_symbols(
        &self,
        functions: &[(String, Option<String>)],
    ) -> Result<Vec<dap_client::Breakpoint>> {
        let mut answers = Vec::new();
        if self.sites.shuffles_functions {
            // One more at a time, so that the answer with a new id is that one's.
            self.client.set_function_breakpoints(&[]).await?;
            for count in 1..=functions.len() {
                let all = self.client.set_function_breakpoints(&functions[..count]).await?;
                let is_new = |one: &dap_client::Breakpoint| {
                    answers.iter().all(|old: &dap_client::Breakpoint| old.id != one.id)
                };
                answers.push(all.into_iter().find(is_new).unwrap_or_default());
            }
        } else {
            answers = self.client.set_function_breakpoints(functions).await?;
        }
        Ok(answers)
    }

    /// One site for each place, and what to send for it.
    fn group<'a, P: Ord>(
        &self,
        breakpoints: impl Iterator<Item = &'a Breakpoint>,
        place: impl Fn(&Breakpoint) -> Option<P>,
    ) -> (Vec<Site>, Vec<(P, Option<String>)>) {
        let mut places: BTreeMap<P, Vec<&Breakpoint>> = BTreeMap::new();
        for (place, breakpoint) in breakpoints.filter_map(|one| Some((place(one)?, one))) {
            places.entry(place).or_default().push(breakpoint);
        }
        let sites = places.into_iter().map(|(place, members)| {
            let mut site =
                Site { members: members.iter().map(|one| one.id).collect(), ..Site::default() };
            let statement = members.first().and_then(|first| self.statement_from(first));
            let is_placed = self.peer.policy.workarounds().placing_command().is_some();
            let has_unset = statement.as_ref().is_some_and(|one| !one.unset.is_empty());
            site.sifted = statement.filter(|one| {
                let has_jumps = one.is_loop || one.is_jumped_to;
                !is_placed && (has_jumps || one.last > one.first || one.closure_depth.is_some())
            });
            let condition = match members[..] {
                [only] if site.sifted.is_none() && !has_unset => self.delegate(only, &mut site),
                _ => None,
            };
            (site, (place, condition))
        });
        sites.unzip()
    }

    /// The condition with which the adapter can do as much of the deciding as possible.
    fn delegate(&self, breakpoint: &Breakpoint, site: &mut Site) -> Option<String> {
        let (policy, spec) = (&self.peer.policy, &breakpoint.spec);
        // The adapter's breakpoint may cover other functions of the same bare name.
        let is_wider = matches!(&spec.at, Location::Function(name) if self.is_wider(name));
        if is_wider || !self.capabilities.supports_conditional_breakpoints {
            return None;
        }
        let condition = match &spec.condition {
            Some(condition) => Some(policy.native_condition(condition)?),
            None => None,
        };
        let counting = spec.hit.and_then(|rule| {
            policy.counting_condition(
                condition.as_deref(),
                &breakpoint.id.to_string(),
                &rule.test(),
            )
        });
        (site.adapter_tests, site.adapter_counts) = (true, counting.is_some());
        counting.or(condition)
    }
}
