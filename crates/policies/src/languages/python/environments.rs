//! Finds the virtual environment that a project is meant to run in.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::testing::mentions;
use crate::host::{is_executable, target_var, which};
use crate::{CommandLine, Host, Subject, Target};

const POETRY_LIMIT: Duration = Duration::from_secs(20);

/// The interpreter of an active environment, else of uv's, a `.venv` or `venv`, or Poetry's.
pub(super) async fn python(host: &dyn Host, target: &Target) -> Option<PathBuf> {
    let inside = |environment: PathBuf| {
        Some(environment.join("bin/python")).filter(|python| is_executable(python))
    };
    if let Some(python) = environments(host, target).find_map(inside) {
        return Some(python);
    }
    inside(poetry(host, target).await?)
}

/// Poetry keeps its environments outside the project, in a place that its settings decide.
async fn poetry(host: &dyn Host, target: &Target) -> Option<PathBuf> {
    let is_root = |folder: &PathBuf| {
        folder.join("poetry.lock").is_file()
            || mentions(&folder.join("pyproject.toml"), "[tool.poetry")
    };
    let root = folders(host, target).into_iter().find(is_root)?;
    let poetry = which(host, target, &["poetry"])?;
    let mut command = CommandLine::new(poetry).like(target).args(["env", "info", "--path"]);
    command.cwd = Some(root);
    let ran = host.run(&command, POETRY_LIMIT).await.ok().filter(|ran| ran.success)?;
    Some(ran.stdout.lines().last()?.trim().into())
}

/// The target's folders and their parents within the project, nearest first.
fn folders(host: &dyn Host, target: &Target) -> Vec<PathBuf> {
    let project = host.project();
    let program_folder = match &target.subject {
        Subject::Program(path) => path.parent(),
        Subject::Test { path, .. } => Some(path.as_path()),
        _ => None,
    };
    let mut folders = Vec::new();
    for start in program_folder.into_iter().chain(target.cwd.as_deref()).chain([&*project]) {
        let parents = start.ancestors().skip(1).take_while(|folder| folder.starts_with(&project));
        folders.extend([start].into_iter().chain(parents).map(Path::to_owned));
    }
    folders
}

/// The environments that can be found without asking a tool, in the order of preference.
fn environments(host: &dyn Host, target: &Target) -> impl Iterator<Item = PathBuf> {
    let (project, folders) = (host.project(), folders(host, target));
    // uv keeps one environment for a workspace, whose root may lie above the project.
    let mut roots = folders.iter().map(PathBuf::as_path).chain(project.ancestors());
    let uv_name = target_var(host, target, "UV_PROJECT_ENVIRONMENT");
    let uv = roots.find(|folder| folder.join("uv.lock").is_file());
    let uv = uv.map(|root| root.join(uv_name.as_deref().unwrap_or(".venv")));
    let local = folders.into_iter().flat_map(|folder| [folder.join(".venv"), folder.join("venv")]);
    let active = |name| target_var(host, target, name).map(PathBuf::from);
    // Conda's base environment is active in every shell, so it says nothing about the project.
    let conda = active("CONDA_PREFIX")
        .filter(|_| target_var(host, target, "CONDA_DEFAULT_ENV").as_deref() != Some("base"));
    active("VIRTUAL_ENV").into_iter().chain(conda).chain(uv).chain(local)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::MockHost;

    fn order(variables: &'static [(&str, &str)]) -> Vec<PathBuf> {
        let mut host = MockHost::new();
        host.expect_project().return_const(PathBuf::from("/shop"));
        host.expect_var().returning(|name| {
            variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into())
        });
        environments(&host, &Target::program("/shop/api/main.py")).take(4).collect()
    }

    #[test]
    fn the_nearest_environment_wins_over_condas_base() {
        let found = order(&[("CONDA_PREFIX", "/conda"), ("CONDA_DEFAULT_ENV", "base")]);
        let expected = ["/shop/api/.venv", "/shop/api/venv", "/shop/.venv", "/shop/venv"];
        assert_eq!(found, expected.map(PathBuf::from));
    }

    #[tokio::test]
    async fn poetry_is_asked_once_no_environment_is_in_sight_and_uvs_may_be_moved() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().to_owned();
        for file in ["bin/poetry", "cache/bin/python", "moved/bin/python", "poetry.lock"] {
            std::fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            std::os::unix::fs::symlink("/bin/sh", root.join(file)).unwrap();
        }
        let mut host = MockHost::new();
        host.expect_project().return_const(root.clone());
        host.expect_var().return_const(None);
        let answer = crate::Finished::new(true, format!("{}/cache\n", root.display()), "");
        host.expect_run().times(1).return_once(|_, _| Ok(answer));
        let mut target = Target::program(root.join("app.py"));
        target.env.insert("PATH".into(), root.join("bin").display().to_string());
        assert_eq!(python(&host, &target).await, Some(root.join("cache/bin/python")));

        std::fs::write(root.join("uv.lock"), "").unwrap();
        target.env.insert("UV_PROJECT_ENVIRONMENT".into(), "moved".into());
        assert_eq!(python(&host, &target).await, Some(root.join("moved/bin/python")));
    }

    #[test]
    fn an_active_environment_comes_first() {
        let found = order(&[("VIRTUAL_ENV", "/active"), ("CONDA_PREFIX", "/conda")]);
        assert_eq!(found[..3], ["/active", "/conda", "/shop/api/.venv"].map(PathBuf::from));
    }
}
