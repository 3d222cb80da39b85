use std::process::ExitCode;

use clap::Parser;
use tailrace::allocator::Allocator;
use tailrace::cli::Arguments;
use tailrace::error::Error;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn main() -> ExitCode {
    // A task that panics would leave the others waiting for it. Ending the process is as safe as any other crash.
    let describe = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        describe(panic);
        std::process::exit(1);
    }));

    let arguments = Arguments::parse();
    let runtime = tokio::runtime::Runtime::new().map_err(|cause| Error::failure(format!("can't start: {cause}")));
    let outcome = runtime.and_then(|runtime| {
        let outcome = runtime.block_on(arguments.execute());
        // A write that hangs on a dead disk or a full pipe must not hold up the exit.
        runtime.shutdown_timeout(std::time::Duration::from_secs(1));
        outcome
    });
    outcome
        .inspect_err(|error| arguments.report(error))
        .map_or_else(|error| error.exit_status().into(), |()| ExitCode::SUCCESS)
}
