//! What a plugin may reach: nothing, but for what is settled here.

use std::path::{Component, Path, PathBuf};

use wasmtime_wasi::cli::AsyncStdoutStream;
use wasmtime_wasi::{FsPerms, WasiCtx};

use super::bindings::host::Level;
use super::output::{Printed, Voice};
use super::trust::Trust;
use super::{http, net};
use crate::config::{Allow, Config, NO_TILDE, PluginConfig, TlsFiles};
use crate::error::{Error, Result};

/// A bundled plugin gets what its config needs. Any other gets its `allow`, which must cover that.
pub fn settle(
    entry: &PluginConfig,
    needs: Allow,
    bundled: bool,
    config: &Config,
    cache: Option<&Path>,
) -> Result<Allow> {
    let (allow, at) = (&entry.allow.value, &entry.allow.at);
    if let Some(dir) = needs.dirs.iter().chain(&allow.dirs).find(|dir| Path::new(dir).starts_with("~")) {
        return Err(entry.settings.locate("").fault(format!("the {entry} has the path `{dir}`; {NO_TILDE}")));
    }
    for dir in &allow.dirs {
        for (what, path) in private_paths(config).into_iter().chain(cache.map(|cache| ("compile cache", cache.into())))
        {
            if real_path(&path).starts_with(real_path(&config.folder.join(dir))) {
                let fault =
                    format!("`allow.dirs` has `{dir}`, which holds the {what}; give the plugin a folder of its own");
                return Err(at.fault(fault));
            }
        }
    }

    // What is needed comes first, which is where a plugin with one folder looks for it.
    let is_allowed = |needed: &String| allow.dirs.iter().any(|dir| !bundled && is_within(needed, dir));
    let is_granted = |place: &String| allow.http.iter().any(|grant| http::covers(grant, place));
    let is_reachable = |place: &String| allow.net.iter().any(|grant| net::covers(grant, place));
    let whole = Allow {
        dirs: needs.dirs.into_iter().filter(|dir| !is_allowed(dir)).chain(allow.dirs.clone()).collect(),
        http: needs.http.into_iter().filter(|place| !is_granted(place)).chain(allow.http.clone()).collect(),
        net: needs.net.into_iter().filter(|place| !is_reachable(place)).chain(allow.net.clone()).collect(),
        env: needs.env.into_iter().filter(|name| !allow.env.contains(name)).chain(allow.env.clone()).collect(),
        stdout: needs.stdout || allow.stdout,
        aws: needs.aws || allow.aws,
    };
    if !bundled && whole != *allow {
        return Err(at.fault(format!(
            "the {entry} needs more access than it has. If you trust it, give it this line:\n{whole}"
        )));
    }
    Ok(whole)
}

/// `named` has the `ca`, `cert` and `key` that a plugin's own config names. Only a bundled plugin is taken at its word.
pub fn tls_files(entry: &PluginConfig, named: [Option<String>; 3], bundled: bool, folder: &Path) -> Result<TlsFiles> {
    let (mut files, at) = match entry.tls.clone() {
        Some(tls) => (tls.value, tls.at),
        None => (TlsFiles::default(), entry.settings.locate("").clone()),
    };
    let (certificate, key) = files.identity.clone().unzip();
    let given = [files.ca.clone(), certificate, key];
    // Without a CA that its config names, it would trust the system's roots instead.
    if !bundled && named.iter().zip(&given).any(|(named, given)| named.is_some() && given.is_none()) {
        let field = |((key, named), given): ((&str, &Option<String>), &Option<PathBuf>)| {
            let given = given.as_deref().map(|path| path.strip_prefix(folder).unwrap_or(path).display().to_string());
            Some(format!("{key} = {}", serde_json::json!(given.as_ref().or(named.as_ref())?)))
        };
        let fields: Vec<String> = ["ca", "cert", "key"].into_iter().zip(&named).zip(&given).filter_map(field).collect();
        let line = format!("tls = {{ {} }}", fields.join(", "));
        return Err(at.fault(format!("the {entry} needs files for TLS. If you trust it, give it this line:\n{line}")));
    }
    let [ca, certificate, key] = named.map(|path| path.filter(|_| bundled).map(|path| folder.join(path)));
    if certificate.is_some() != key.is_some() {
        return Err(at.fault(format!("the {entry} needs a client's certificate and its key together")));
    }
    (files.ca, files.identity) = (ca.or(files.ca), certificate.zip(key).or(files.identity));
    if files.ca.is_some() || files.identity.is_some() {
        Trust::new(files.clone()).config().map_err(|fault| at.fault(fault))?;
    }
    Ok(files)
}

/// The real path of a file that a plugin will write, unless it can be seen that it must not or can't.
pub fn claim(entry: &PluginConfig, file: &str, config: &Config) -> Result<PathBuf> {
    let path = real_path(&config.folder.join(file));
    let nearest = path.ancestors().find(|path| path.exists()).unwrap_or(&path);
    let fault = match private_paths(config).into_iter().find(|(_, private)| real_path(private) == path) {
        Some((what, _)) => format!("it is the {what}"),
        None if path.is_dir() => "it is a folder".into(),
        None if nearest != path && !nearest.is_dir() => format!("{} is not a folder", nearest.display()),
        None => match rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK) {
            Ok(()) => return Ok(path),
            Err(cause) => format!("{}: {}", nearest.display(), std::io::Error::from(cause)),
        },
    };
    Err(entry.settings.locate("").fault(format!("the {entry} can't write to {file}: {fault}")))
}

fn private_paths(config: &Config) -> [(&'static str, PathBuf); 3] {
    [("state file", config.state.clone()), ("control socket", config.socket()), ("config", config.file.clone())]
}

/// By spelling alone, as a plugin finds its folders by name. Links inside a grant are the sandbox's to stop.
fn is_within(path: &str, dir: &str) -> bool {
    let plain = |path| Path::new(path).components().filter(|part| *part != Component::CurDir).collect::<PathBuf>();
    plain(path).strip_prefix(plain(dir)).is_ok_and(|rest| rest.components().all(|part| part != Component::ParentDir))
}

/// The path with its links resolved, as far as it exists.
fn real_path(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.into()).components() {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    real
}

/// Where granted folders are found.
#[derive(Clone)]
pub struct Folders {
    base: PathBuf,
    /// Those in any plugin's `allow`, where it may have made links.
    allowed: Vec<String>,
}

impl Folders {
    pub fn new(config: &Config) -> Self {
        let allowed = config.plugins().flat_map(|plugin| plugin.allow.value.dirs.clone());
        Self { base: config.folder.clone(), allowed: allowed.collect() }
    }

    /// The host follows the links on the way to a grant, so none that a plugin could have made may lead elsewhere.
    pub fn find(&self, dir: &str) -> Result<PathBuf> {
        let (path, outer) = (self.base.join(dir), self.allowed.iter().map(|outer| (outer, self.base.join(outer))));
        let real = real_path(&path);
        for (name, outer) in outer.map(|(name, outer)| (name, real_path(&outer))) {
            let is_inside = |step: &Path| real_path(step).starts_with(&outer);
            let is_planted = |step: &Path| step.is_symlink() && step.parent().is_some_and(is_inside);
            if path.ancestors().any(is_planted) && !(path.exists() && real.starts_with(&outer)) {
                return Err(Error::setup(format!(
                    "the folder `{dir}` is reached by a link that leads out of `{name}`, where a plugin may write; \
                     remove that link, or name the folder by its own path"
                )));
            }
        }
        Ok(path)
    }
}

/// Creates the granted folders. Sockets and name look-ups are off unless they are turned on, and never are.
pub fn wasi(granted: &Allow, folders: &Folders, voice: &Voice) -> Result<WasiCtx> {
    let mut wasi = WasiCtx::builder();
    // A file or a variable that is not granted just seems to be missing, and the host never hears of the attempt.
    if *granted != Allow::default() {
        voice.log(Level::Debug, &format!("it opens with {granted}"));
    }
    for dir in &granted.dirs {
        let path = folders.find(dir)?;
        let mut open = || -> wasmtime::Result<()> {
            std::fs::create_dir_all(&path)?;
            wasi.preopened_dir(&path, dir, FsPerms::ReadWrite).map(drop)
        };
        open().map_err(|cause| Error::failure(format!("can't open the folder {}: {cause:#}", path.display())))?;
    }
    for name in &granted.env {
        if let Ok(value) = std::env::var(name) {
            wasi.env(name, value);
        } else {
            voice.log(Level::Debug, &format!("`allow.env` has {name}, which is not set"));
        }
    }
    if granted.stdout {
        wasi.stdout(AsyncStdoutStream::new(1 << 20, tokio::io::stdout()));
    } else {
        wasi.stdout(Printed::new(voice));
    }
    Ok(wasi.stderr(Printed::new(voice)).build())
}
