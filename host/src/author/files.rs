//! The SDKs and the templates, which the binary carries so that nothing needs to be published.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};

use super::Language;
use crate::config::Role;
use crate::error::{Error, Result};

static SDKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../plugins/sdk");
static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../wit");
/// What tools may have left in the checkout from which this binary was built.
const LITTER: [&str; 4] = ["target", "node_modules", "__pycache__", ".mypy_cache"];

/// Contents, by their paths within a project.
#[derive(Default)]
pub struct Files(BTreeMap<PathBuf, Vec<u8>>);

impl Files {
    /// A project's `sdk` folder.
    pub fn sdk(language: Language) -> Self {
        let mut files = Self::default();
        files.add(SDKS.get_dir(language.name()), Path::new("sdk"));
        files.add(Some(&WIT), Path::new("sdk/wit"));
        files
    }

    /// The rest of a new project.
    pub fn template(language: Language, kind: Role, name: &str) -> Self {
        let mut files = Self::default();
        for part in ["common", kind.name()] {
            files.add(SDKS.get_dir(format!("templates/{}/{part}", language.name())), Path::new(""));
        }
        // The ending hides a template's manifest and ignore file from cargo and git.
        let fill = |(path, text): (PathBuf, Vec<u8>)| {
            let path =
                if path.extension().is_some_and(|ending| ending == "in") { path.with_extension("") } else { path };
            (path, String::from_utf8_lossy(&text).replace("__NAME__", name).into_bytes())
        };
        Self(files.0.into_iter().map(fill).collect())
    }

    fn add(&mut self, folder: Option<&Dir>, to: &Path) {
        for entry in folder.map(Dir::entries).unwrap_or_default() {
            let to = to.join(entry.path().file_name().unwrap_or_default());
            match entry {
                DirEntry::Dir(_) if LITTER.iter().any(|name| to.ends_with(name)) => {}
                DirEntry::Dir(inner) => self.add(Some(inner), &to),
                DirEntry::File(file) => drop(self.0.insert(to, file.contents().into())),
            }
        }
    }

    pub fn write(&self, project: &Path) -> Result<()> {
        self.0.iter().try_for_each(|(path, content)| write_whole(&project.join(path), content))
    }

    /// One that the project lacks or has otherwise. Git may have changed the line endings, which does no harm.
    pub fn first_difference(&self, project: &Path) -> Option<&Path> {
        let differs = |(path, content): &(&PathBuf, &Vec<u8>)| {
            let found = std::fs::read_to_string(project.join(path));
            !found.is_ok_and(|found| found.lines().eq(String::from_utf8_lossy(content).lines()))
        };
        self.0.iter().find(differs).map(|(path, _)| path.as_path())
    }
}

/// Whoever reads the file meanwhile, or after a failure, finds all of its old content or all of the new.
pub fn write_whole(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(content)?;
        file.persist(path).map(drop).map_err(std::io::Error::from)
    };
    write().map_err(|cause| Error::setup(format!("can't write {}: {cause}", path.display())))
}
