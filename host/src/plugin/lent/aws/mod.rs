//! `tailrace:aws`: the process's AWS credentials, for the plugins that are granted them.

mod chain;
mod context;

use std::time::{Duration, SystemTime};

use reqsign_aws_core::Credential;
use tokio::sync::Mutex;
use wasmtime::component::{HasSelf, Linker};

use self::bindings::tailrace::aws::credentials::{self, Error, Host, Keys};
use crate::plugin::bindings::host::Level;
use crate::plugin::instance::State;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "tailrace:aws/imports",
        imports: { default: async | trappable },
    });
}

/// How long before they expire credentials are renewed.
const LEAD: Duration = Duration::from_secs(300);
/// How long to keep those that don't say when they expire, since a file may be rewritten, or that failed to renew.
const RECHECK: Duration = Duration::from_secs(30);

/// One for all plugins and their instances.
static KEPT: Mutex<Option<Kept>> = Mutex::const_new(None);

struct Kept {
    credential: Credential,
    renew_at: SystemTime,
}

pub fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    credentials::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

impl Host for State {
    async fn find(&mut self) -> wasmtime::Result<Result<Keys, Error>> {
        if !self.may_use_aws {
            let message = "it is not allowed to use the AWS credentials without `allow.aws = true`";
            self.voice.log(Level::Warn, message);
            return Ok(Err(Error { message: message.into(), lasting: true }));
        }
        Ok(current().await.map(|found| Keys {
            access_key_id: found.access_key_id,
            secret_access_key: found.secret_access_key,
            session_token: found.session_token,
        }))
    }
}

async fn current() -> Result<Credential, Error> {
    let mut kept = KEPT.lock().await;
    if let Some(kept) = kept.as_ref().filter(|kept| SystemTime::now() < kept.renew_at) {
        return Ok(kept.credential.clone());
    }
    let (credential, keep_for) = match chain::search(kept.is_some()).await {
        Ok(fresh) => {
            let keep_for = time_left(&fresh).map_or(RECHECK, |left| left.saturating_sub(LEAD).max(left / 2));
            (fresh, keep_for)
        }
        Err(fault) => {
            let Some(old) = kept.as_ref().map(|kept| kept.credential.clone()) else { return Err(fault) };
            let left = time_left(&old).unwrap_or(Duration::MAX);
            if left.is_zero() {
                return Err(fault);
            }
            tracing::warn!("going on with the AWS credentials from before: {}", fault.message);
            (old, RECHECK.min(left / 2))
        }
    };
    *kept = Some(Kept { credential: credential.clone(), renew_at: SystemTime::now() + keep_for });
    Ok(credential)
}

fn time_left(credential: &Credential) -> Option<Duration> {
    Some(credential.expires_in?.as_system_time().duration_since(SystemTime::now()).unwrap_or_default())
}
