use clap::CommandFactory;
use clap_complete::Shell;

use super::{Arguments, say};
use crate::error::Result;

pub fn execute(shell: Shell) -> Result<()> {
    // The library would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "tailrace", &mut script);
    say(String::from_utf8_lossy(&script).trim_end());
    Ok(())
}
