//! A connection that stays open, through the server's own command-line client.

use std::io::{BufRead, BufReader, PipeReader, Read, Write};
use std::process::{Child, Command, Stdio};

const END: &str = "-- end of the answer --";

/// One connection. Dropping it rolls back what is open.
pub struct Session {
    client: Child,
    output: BufReader<PipeReader>,
    print_end: String,
}

impl Session {
    /// The client must exit at the first error. `echo` gives the command that makes it print a line.
    pub fn open(mut client: Command, echo: fn(&str) -> String) -> Self {
        let (output, writer) = std::io::pipe().unwrap();
        let client = client.stdin(Stdio::piped()).stdout(writer.try_clone().unwrap()).stderr(writer).spawn();
        Self { client: client.expect("the client starts"), output: BufReader::new(output), print_end: echo(END) }
    }

    /// Runs statements and waits for their rows.
    #[track_caller]
    pub fn sql(&mut self, statements: &str) -> String {
        match self.try_sql(statements) {
            Ok(rows) => rows,
            Err(error) => panic!("{error:.2000}\nin: {statements:.2000}"),
        }
    }

    /// As `sql`, but gives back the server's error, which has also ended the connection.
    pub fn try_sql(&mut self, statements: &str) -> Result<String, String> {
        // If the client has exited, its output says why.
        let input = format!("{statements}\n;\n{}\n", self.print_end);
        self.client.stdin.as_mut().unwrap().write_all(input.as_bytes()).ok();
        let mut lines = Vec::new();
        for line in self.output.by_ref().split(b'\n') {
            match String::from_utf8_lossy(&line.unwrap()).into_owned() {
                line if line == END => return Ok(lines.join("\n")),
                line => lines.push(line),
            }
        }
        Err(lines.join("\n"))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.client.stdin = None;
        self.client.wait().ok();
    }
}
