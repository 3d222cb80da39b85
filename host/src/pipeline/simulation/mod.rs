//! The whole pipeline on a paused clock, between a simulated source and simulated plugins. A seed decides the config,
//! the delays, the failures, and when the process is stopped or killed.

mod plugins;
mod source;
mod world;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use self::plugins::{Actor, is_split, refuses};
use self::world::{Row, World};
use super::Pipeline;
use crate::config::{Config, PluginConfig};
use crate::error::Result;
use crate::plugin::Plugin;
use crate::store::{Extent, Store};

/// One that syncs behind and cuts back to its state, one that stores its watermark, and one that does none of that.
const SINKS: [&str; 3] = ["file", "database", "webhook"];

fn config(world: &World) -> Config {
    let dice = &mut world.facts().dice;
    let workers = dice.usize(1..9);
    let mut text = format!(
        "name = 's'\nsource = {{ url = '', start = 'latest' }}\n[[transform]]\nplugin = 'split'\nworkers = {workers}\n\
         capacity = {}\non-error = 'dead-letter'\n[[transform]]\nplugin = 'count'\non-error = 'retry'\n",
        dice.usize(workers..3 * workers)
    );
    for name in SINKS {
        let interval = dice.choice(["0s", "200ms", "15m"]).unwrap();
        let limit = dice.choice(["", "flush.bytes = 2000", "max-rows = 1", "max-rows = 11", "rate = 60"]).unwrap();
        text +=
            &format!("[[sink]]\nplugin = '{name}'\non-error = 'dead-letter'\nflush.interval = '{interval}'\n{limit}\n");
    }
    Config::parse(&text, Path::new("simulation")).unwrap()
}

async fn run(config: &Config, world: &World, store: &Arc<Store>, stop: &CancellationToken) -> Result<()> {
    let load = |entry: &PluginConfig| {
        let config = Arc::new(entry.clone());
        let code = Box::new(Actor { world: world.clone(), config: config.clone() });
        let mut plugin = Plugin { config, profile: Default::default(), code };
        plugin.profile.keeps_state = entry.name == "count";
        Arc::new(plugin)
    };
    let (transforms, sinks) = (config.transforms.iter().map(load).collect(), config.sinks.iter().map(load).collect());
    let source = Box::new(source::Log(world.clone()));
    let live = Arc::new(super::Live::new(config.clone()));
    Pipeline::new(live, source, (transforms, sinks)).run(store.clone(), true, stop).await
}

/// Checks the state against the destinations, and returns whether the position is at the end of the log.
fn audit(world: &World, store: &Store) -> bool {
    let (facts, saved) = (world.facts(), store.load(Extent::Whole).unwrap());
    let passed = saved.checkpoint.map_or(0, |checkpoint| checkpoint.position.lsn().0 as usize);
    let (numbers, is_done) = (facts.log[..passed].iter().cloned().flatten(), passed == facts.log.len());
    let letters = store.letters("", usize::MAX, |_| true).unwrap();
    let set_aside = |name: &str| -> Vec<u64> {
        let own = letters.iter().filter(|letter| letter.stage.name() == name);
        own.map(|letter| letter.row.origin.keys[0][0].parse().unwrap()).collect()
    };
    let agrees = |found: &[u64], due: &[u64]| if is_done { found == due } else { found.starts_with(due) };
    let (refused, kept): (Vec<u64>, Vec<u64>) = numbers.partition(|&number| refuses("split", number));
    assert!(agrees(&set_aside("split"), &refused), "{:?} are not {refused:?}", set_aside("split"));
    let split = kept.into_iter().flat_map(|number| vec![number; 1 + usize::from(is_split(number))]);
    let rows: Vec<Row> = split.zip(1..).collect();

    for (name, destination) in &facts.destinations {
        let (refused, due): (Vec<Row>, Vec<Row>) = rows.iter().partition(|(number, _)| refuses(name, *number));
        let refused: Vec<u64> = refused.into_iter().map(|(number, _)| number).collect();
        assert!(agrees(&set_aside(name), &refused), "{name}: {:?} are not {refused:?}", set_aside(name));
        let (mut found, mut last_id) = (Vec::new(), "");
        for (id, row) in &destination.rows[..destination.synced] {
            // While a trap is narrowed down, a flush can come between the rows that one change has become.
            let may_repeat = name == "webhook" || name == "database" && is_split(row.0);
            match id.as_str() > last_id {
                true => (last_id, ()) = (id, found.push(*row)),
                false => assert!(may_repeat && found.contains(row), "{name} got {row:?} again, or out of order"),
            }
        }
        assert!(found.starts_with(&due) && (!is_done || found == due), "{name} has {found:?}, not {due:?}");
    }
    is_done
}

async fn simulate(world: &World) {
    let (config, store) = (config(world), Arc::new(Store::in_memory().unwrap()));
    for life in 1.. {
        assert!(life < 500, "it makes no progress");
        let (stop, span) = (CancellationToken::new(), Duration::from_millis(world.facts().dice.u64(..400 * life)));
        let (mut running, is_killed) = (Box::pin(run(&config, world, &store, &stop)), world.one_in(2));
        match tokio::time::timeout(span, &mut running).await {
            Ok(outcome) => outcome.unwrap(),
            Err(_) if is_killed => drop(world.facts().met.insert("crash")),
            Err(_) => {
                stop.cancel();
                (&mut running)
                    .await
                    .unwrap_or_else(|error| assert!(error.message.contains("Nothing is lost"), "{error}"));
            }
        }
        drop(running);
        while Arc::strong_count(&store) > 1 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        if audit(world, &store) {
            break;
        }
    }
}

#[test]
fn order_holds_and_the_position_never_passes_an_unacknowledged_change() {
    let seeds = std::env::var("TAILRACE_SEEDS").unwrap_or("0..12".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut met = BTreeSet::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        println!("seed {seed}");
        fastrand::seed(seed);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let world = World::new(seed);
        runtime.block_on(simulate(&world));
        met.append(&mut world.facts().met);
    }
    assert_eq!(Vec::from_iter(met), ["crash", "lost buffer", "lost sync", "overlap", "sink", "transform"]);
}
