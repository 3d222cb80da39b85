//! A `plugin` that is named by a URL.

use std::fmt;
use std::path::Path;

use percent_encoding::percent_decode_str;
use url::{Host, Url};

const REFERENCE: &str = "must be like oci://ghcr.io/team/name:1.2.0, with the repository in lower case";

#[derive(Clone)]
pub struct Remote {
    /// Less the user and the password. For a registry, only its origin.
    pub url: Url,
    pub artifact: Option<Artifact>,
    /// As `user:password`.
    pub login: Option<Vec<u8>>,
    /// Less all that may be secret.
    shown: String,
}

/// Something in an OCI registry.
#[derive(Clone)]
pub struct Artifact {
    pub repository: String,
    /// A tag, or a manifest's digest.
    pub reference: String,
}

impl Remote {
    /// `None` for a name or a path. A refusal never quotes the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        if !text.contains("://") {
            return Ok(None);
        }
        let mut url = Url::parse(text.trim()).map_err(|cause| {
            format!("is not a valid URL: {cause}. In a user or a password, write / as %2F, ? as %3F and # as %23")
        })?;
        let decode = |part| percent_decode_str(part).collect::<Vec<u8>>();
        let login = [decode(url.username()), decode(url.password().unwrap_or_default())].join(&b':');
        url.set_username("").and(url.set_password(None)).ok();
        url.set_fragment(None);
        let shown = url[..url::Position::AfterPath].to_owned();
        let (url, artifact) = match url.scheme() {
            "https" => (url, None),
            "http" if is_local(&url) => (url, None),
            "http" => return Err("must be an https:// URL; plain http:// is only for localhost".into()),
            "oci" => Artifact::at(&url).map(|(registry, artifact)| (registry, Some(artifact))).ok_or(REFERENCE)?,
            _ => return Err("must be a bundled name, a path, an https:// URL or an oci:// reference".into()),
        };
        Ok(Some(Self { url, artifact, login: (login != b":").then_some(login), shown }))
    }

    /// Keeps these out of how it is shown.
    pub(super) fn hiding(mut self, secrets: &[String]) -> Self {
        for secret in secrets.iter().map(|secret| secret.trim()).filter(|secret| !secret.is_empty()) {
            let is_whole = secret.contains("://");
            self.shown = if is_whole { "[secret]".into() } else { self.shown.replace(secret, "[secret]") };
        }
        self
    }

    /// It has no tag in it, so that a new version goes on with the old one's state.
    pub(super) fn name(&self) -> String {
        let last = self.shown.split("@sha256:").next().and_then(|path| path.rsplit('/').find(|part| !part.is_empty()));
        match (last.unwrap_or_default(), &self.artifact) {
            (last, Some(_)) => last.split(':').next().unwrap_or(last).into(),
            (last, None) => Path::new(last).file_stem().unwrap_or_default().to_string_lossy().into(),
        }
    }

    /// What it names, whoever asks. The query is left out, since a signature there changes with time.
    pub fn identity(&self) -> String {
        match &self.artifact {
            Some(Artifact { repository, reference }) => format!("{}{repository}:{reference}", self.url),
            None => self.url[..url::Position::AfterPath].into(),
        }
    }
}

impl Artifact {
    /// With the origin of its registry.
    fn at(url: &Url) -> Option<(Url, Self)> {
        let path = url.path().strip_prefix('/').filter(|_| url.query().is_none())?;
        let (tagged, digest) = path.split_once('@').map_or((path, None), |(tagged, digest)| (tagged, Some(digest)));
        let (repository, tag) = tagged.split_once(':').unwrap_or((tagged, "latest"));
        let is_word = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
                && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        let is_valid = repository.split('/').chain([tag]).all(is_word)
            && !repository.contains(char::is_uppercase)
            && digest.is_none_or(|digest| digest.starts_with("sha256:") && sha256(digest).is_some());
        let (registry, namespace) = match url.authority() {
            "docker.io" => ("registry-1.docker.io", if repository.contains('/') { "" } else { "library/" }),
            other => (other, ""),
        };
        let reference = digest.map_or_else(|| tag.into(), str::to_lowercase);
        let artifact = Self { repository: format!("{namespace}{repository}"), reference };
        Url::parse(&format!("https://{registry}")).ok().filter(|_| is_valid).zip(Some(artifact))
    }
}

/// The 64 digits in lower case, from the form of `sha256sum` or a registry's.
pub fn sha256(text: &str) -> Option<String> {
    let text = text.trim().to_lowercase();
    let digits = text.strip_prefix("sha256:").unwrap_or(&text);
    (digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| digits.into())
}

pub fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

#[cfg(test)]
mod tests {
    use super::Remote;

    #[test]
    fn a_reference_gives_its_place_and_a_name_without_its_version() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for (text, identity, name) in [
            ("oci://ghcr.io/team/geo:1.2", "https://ghcr.io/team/geo:1.2".into(), "geo"),
            ("OCI://me:pw@localhost:5000/geo", "https://localhost:5000/geo:latest".into(), "geo"),
            ("oci://docker.io/geo:1", "https://registry-1.docker.io/library/geo:1".into(), "geo"),
            (&format!("oci://ghcr.io/a/b.c:1@{digest}"), format!("https://ghcr.io/a/b.c:{digest}"), "b.c"),
            ("https://me:pw@example.com/v1/geo.wasm?sig=1#x", "https://example.com/v1/geo.wasm".into(), "geo"),
        ] {
            let remote = Remote::parse(text).unwrap().unwrap();
            assert_eq!((remote.identity(), remote.name().as_str()), (identity, name));
        }
    }

    #[test]
    fn plain_http_is_only_for_this_machine() {
        let hosts = ["localhost", "127.0.0.1:80", "[::1]", "example.com", "localhost.example.com", "192.0.2.1"];
        let are_taken = hosts.map(|host| Remote::parse(&format!("http://{host}/geo.wasm")).is_ok());
        assert_eq!(are_taken, [true, true, true, false, false, false]);
    }

    #[test]
    fn a_reference_that_would_lead_elsewhere_in_the_registry_is_refused() {
        for text in ["oci://a.io", "oci://a.io/Geo", "oci://a.io/geo:1/x", "oci://a.io/geo@sha256:1", "oci://a.io/g?x"]
        {
            assert!(Remote::parse(text).is_err_and(|fault| fault.contains("must be like oci://")), "{text}");
        }
    }
}
