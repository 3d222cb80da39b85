//! The places where credentials are looked for, in order.
//!
//! reqsign's own chain passes over a link that fails. A pod whose web identity is refused would then act as its node,
//! so here a link that is set up and fails ends the search.

use reqsign_aws_core::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider, ECSCredentialProvider,
    IMDSv2CredentialProvider, ProcessCredentialProvider, SharedConfig,
};
use reqsign_core::{Context, ProvideCredential};

use super::{Error, context};
use crate::plugin::trust::explain;

/// `has_worked` tells an outage of the instance's metadata from a machine that has none.
pub async fn search(has_worked: bool) -> Result<Credential, Error> {
    let context = context::new().map_err(|message| Error { message, lasting: true })?;
    if let Some(found) = configured(&context).await? {
        return Ok(found);
    }
    let cause = match IMDSv2CredentialProvider::new().provide_credential(&context).await {
        Ok(Some(found)) => return Ok(found),
        Ok(None) => "it is turned off".into(),
        Err(cause) if has_worked => return Err(failed("the instance's metadata", &cause)),
        Err(cause) => describe(&cause),
    };
    let message = format!(
        "there are no AWS credentials in the environment, the shared files, a web identity, a container's endpoint or \
         the instance's metadata ({cause}); set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
    );
    Err(Error { message, lasting: true })
}

async fn configured(context: &Context) -> Result<Option<Credential>, Error> {
    let local = DefaultCredentialProvider::builder().no_web_identity().no_process().no_ecs().no_imds().build();
    let in_profile = |cause: reqsign_core::Error| failed("the profile", &cause);
    if let Some(found) = local.provide_credential(context).await.map_err(in_profile)? {
        return Ok(Some(found));
    }
    // The link above is silent about files that it can't parse.
    SharedConfig::new().load(context).await.map_err(in_profile)?;
    let identity = AssumeRoleWithWebIdentityCredentialProvider::new().provide_credential(context).await;
    if let Some(found) = identity.map_err(|cause| failed("the web identity", &cause))? {
        return Ok(Some(found));
    }
    if let Some(found) = ProcessCredentialProvider::new().provide_credential(context).await.map_err(in_profile)? {
        return Ok(Some(found));
    }
    if let Some(name) = context.env_var("AWS_PROFILE").filter(|name| name != "default") {
        return Err(Error { message: format!("AWS_PROFILE names `{name}`, which has no credentials"), lasting: true });
    }
    let container = ECSCredentialProvider::new().provide_credential(context).await;
    container.map_err(|cause| failed("the container's endpoint", &cause))
}

fn failed(link: &str, cause: &reqsign_core::Error) -> Error {
    Error {
        message: format!("can't get AWS credentials from {link}: {}", describe(cause)),
        lasting: !cause.is_retryable(),
    }
}

/// Only a failure to connect is followed to its root. A parser's message could quote a secret.
fn describe(cause: &reqsign_core::Error) -> String {
    let has_root = cause.is_retryable() && std::error::Error::source(cause).is_some();
    if has_root { format!("{cause}: {}", explain(cause)) } else { cause.to_string() }
}
