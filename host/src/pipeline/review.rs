//! What can be wrong between the plugins of one config.

use std::collections::HashMap;
use std::sync::Arc;

use super::transform::Rehearsal;
use crate::checkpoint::Saved;
use crate::config::{Config, OnError, PluginConfig, Selection};
use crate::error::Error;
use crate::plugin::Plugin;
use crate::source::Survey;

pub fn shared_files(sinks: &[Arc<Plugin>]) -> Vec<Error> {
    let mut writers = HashMap::new();
    let files = sinks.iter().flat_map(|sink| sink.profile.files.iter().map(move |file| (file, &*sink.config)));
    let fault = |(file, entry): (_, &PluginConfig)| {
        let first: String = writers.insert(file, entry.to_string())?;
        Some(entry.settings.locate("").fault(format!("the {entry} writes to the same file as the {first}")))
    };
    files.filter_map(fault).collect()
}

/// A transform's state and its dead letters are stored under its name.
pub fn shared_names(transforms: &[Arc<Plugin>]) -> Vec<Error> {
    let is_stored = |plugin: &Plugin| plugin.profile.keeps_state || plugin.config.on_error == OnError::DeadLetter;
    let fault = |(index, plugin): (usize, &Arc<Plugin>)| {
        let PluginConfig { name, plugin: entry, .. } = &*plugin.config;
        let mut namesakes = transforms[..index].iter().filter(|other| other.config.name == *name);
        namesakes.any(|other| is_stored(other) || is_stored(plugin)).then(|| {
            entry.at.fault(format!(
                "two transforms are named `{name}`, and one keeps state or dead letters; give this one its own `name`"
            ))
        })
    };
    transforms.iter().enumerate().filter_map(fault).collect()
}

/// A transform's state is in one state file, and does not move with a partition.
pub fn scattered_state(config: &Config, transforms: &[Arc<Plugin>]) -> Vec<Error> {
    let keepers = transforms.iter().filter(|plugin| plugin.profile.keeps_state && config.source.is_worker());
    let fault = |Plugin { config, .. }: &Plugin| {
        config.plugin.at.fault(format!("the {config} keeps state, which workers can't share; put it in the reader"))
    };
    keepers.map(|plugin| fault(plugin)).collect()
}

pub fn exposed_letters(transforms: &[Arc<Plugin>]) -> impl Iterator<Item = String> {
    let keepers = transforms.iter().enumerate().filter(|(_, plugin)| plugin.config.on_error == OnError::DeadLetter);
    keepers.filter_map(|(index, keeper)| {
        let hider = transforms[index..].iter().find(|later| later.profile.screen.is_some())?;
        Some(format!(
            "the dead letters of the {} hold rows as it is given them, so the state file would have the values that \
             the {} hides",
            keeper.config, hider.config
        ))
    })
}

/// A letter holds the source's key, to read it again.
pub fn exposed_keys(config: &Config, rehearsal: &Rehearsal) -> Option<String> {
    let keeper = config.later_keeper()?;
    let table = rehearsal.outputs.iter().find(|shape| shape.key.iter().any(|id| shape.retyped.contains(id)))?;
    Some(format!(
        "a transform changes the key of {table}, but the {keeper} stores the source's own with its dead letters"
    ))
}

pub fn unfilled_sink(name: &str, saved: &Saved) -> Option<String> {
    (!saved.sinks.is_empty() && !saved.sinks.contains_key(name)).then(|| {
        format!(
            "the sink `{name}` is new, and starts here; to fill it, run `tailrace snapshot start --sink {name} TABLE…`"
        )
    })
}

/// Checks each sink's `tables` against what the transforms give, and against the list that it had.
pub fn sink_tables(sinks: &[PluginConfig], rehearsal: &Rehearsal, saved: &Saved, survey: &mut Survey) {
    let names: Vec<String> = rehearsal.outputs.iter().map(|shape| shape.to_string()).collect();
    let usual_schema = rehearsal.outputs.first().map_or("public", |shape| &shape.schema);
    for sink in sinks {
        let (faults, mut warnings) = Selection::new(&sink.tables, &[]).unmatched(&names, usual_schema);
        match rehearsal.may_lack_tables {
            true => warnings.extend(faults.into_iter().map(|fault| fault.message)),
            false => survey.faults.extend(faults),
        }
        let had = saved.sinks.get(&sink.name).map_or(&[][..], |record| &record.tables);
        if !had.is_empty() && (sink.tables.is_empty() || sink.tables.iter().any(|glob| !had.contains(&glob.value))) {
            warnings.push(format!(
                "its `tables` have changed; to fill it with one that it lacked, run `tailrace snapshot start --sink {} \
                 TABLE…`",
                sink.name
            ));
        }
        survey.warnings.extend(warnings.into_iter().map(|warning| format!("{sink}: {warning}")));
    }
}
