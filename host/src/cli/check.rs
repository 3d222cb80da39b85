use super::say;
use crate::config::Config;
use crate::control;
use crate::error::{Error, Result};
use crate::pipeline::Pipeline;
use crate::verify::Destination;

/// How many tables are listed by name.
const LISTED: usize = 20;

pub async fn execute(config: Config) -> Result<()> {
    let mut pipeline = Pipeline::load(config.clone()).await?;
    let (saved, mut survey) = pipeline.inspect_beside_run(|| control::saved(&config)).await?;
    if survey.faults.is_empty() {
        survey.warnings.extend(control::retention_warning(&config, &saved).await);
    }
    for sink in pipeline.sinks() {
        survey.faults.extend(Destination::connect(sink, &saved).await.err());
    }

    if !survey.server.is_empty() {
        say(format!("source: {}", survey.server));
        let mut names: Vec<String> = survey.shapes.iter().take(LISTED).map(|shape| shape.to_string()).collect();
        names.extend((survey.shapes.len() > LISTED).then(|| format!("and {} more", survey.shapes.len() - LISTED)));
        say(format!("tables: {}", if names.is_empty() { "none".into() } else { names.join(", ") }));
    }
    pipeline.plugins().for_each(|plugin| say(format!("{}: {}", plugin.config, plugin.profile.identity)));
    survey.warnings.iter().chain(&survey.left_out).for_each(|warning| say(format!("warning: {warning}")));
    survey.faults.iter().for_each(|fault| say(format!("fault: {fault}")));

    let Some(first) = survey.faults.first() else {
        say("ready to run");
        return Ok(());
    };
    let message = match survey.faults.len() {
        1 => "the check found a fault".into(),
        count => format!("the check found {count} faults"),
    };
    Err(Error { kind: first.kind, message })
}
