//! Three members of the replicated map in replica.py, whose model is that of the Consul example.

use super::Project;

pub fn project(bug: &str) -> Project {
    let project = Project::example("consul").with_env("REPLICA_BUG", bug);
    project.write("replica.py", include_str!("replica.py"));
    project.write("tlafuzz.toml", include_str!("replica.toml"));
    project
}
