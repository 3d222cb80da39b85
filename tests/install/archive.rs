//! The archive of `.ci/release`. It is given the binary under test, since a release build starts from nothing.

use std::path::Path;

use super::assert_does_the_main_job;
use crate::support::{Run, Scratch, binary, checkout, isolated, succeed};

#[test]
fn the_archive_unpacks_to_a_working_binary_with_its_completions_and_manual() {
    let folder = Scratch::default();
    let mut release = isolated(checkout(".ci/release"));
    release.env("TAILRACE", binary());
    release.env("XDG_CACHE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
    let packed = release.current_dir(folder.path()).arg("my downloads").output().unwrap();
    assert!(packed.status.success(), "{}", String::from_utf8_lossy(&packed.stderr));

    let name = format!("tailrace-{}-{}-linux", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let (archive, downloads) = (format!("{name}.tar.gz"), folder.join("my downloads"));
    assert!(
        Path::new(String::from_utf8(packed.stdout).unwrap().trim_end()).ends_with(format!("my downloads/{archive}"))
    );
    succeed(isolated("sha256sum").current_dir(&downloads).args(["--check", &format!("{archive}.sha256")]));
    succeed(isolated("tar").current_dir(&downloads).args(["-xf", &archive]));

    let unpacked = downloads.join(name);
    assert_does_the_main_job(&unpacked.join("tailrace"));
    for file in ["LICENSE-MIT", "docs/install.md", "examples/tailrace.service", "tailrace.schema.json", "wit/sink.wit"]
    {
        assert!(unpacked.join(file).is_file(), "it lacks {file}");
    }
    for (line, offer) in [("tailrace dead", "dead-letters"), ("tailrace tail --si", "--sink")] {
        let script = r#"source completions/tailrace.bash; read -ra COMP_WORDS <<<"$1"
            COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _tailrace tailrace "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
        let offered = Run::spawn(isolated("bash").current_dir(&unpacked).args(["-c", script, "bash", line])).wait();
        assert_eq!(offered.succeeds().stdout.trim_end(), offer);
    }
}
