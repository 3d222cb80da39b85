//! From a connection to a session: TLS, and the password.

use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use tailrace_sdk::net::TlsCheck;
use tailrace_sdk::{Failure, Result};

use crate::address::{Address, Privacy};
use crate::fault::{Answer, ServerError};
use crate::wire::Wire;

/// What `pg_hba.conf` answers.
const NOT_ADMITTED: &str = "28000";

pub fn connect(address: &Address) -> Result<Wire> {
    let outcome = match attempt(address, address.privacy)? {
        Err(first) if first.code == NOT_ADMITTED && address.privacy == Privacy::Preferred => {
            attempt(address, Privacy::Plain)?.or(Err(first))
        }
        outcome => outcome,
    };
    outcome.map_err(|error: ServerError| match error.is_passing() {
        true => error.into_failure(&address.url.place()),
        false => Failure::bad_config("url", format!("{} refuses the login: {}", address.url.place(), error.message)),
    })
}

fn attempt(address: &Address, privacy: Privacy) -> Answer<Wire> {
    let mut wire = Wire::connect(&address.url)?;
    wire.connection.set_timeout(address.connect_seconds * 1000);
    secure(&wire, privacy)?;
    let Address { user, database, application_name, options, .. } = address;
    let parameters =
        [("user", user), ("database", database), ("application_name", application_name), ("options", options)];
    let given = parameters.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name, &**value));
    wire.send(|out| frontend::startup_message(given.chain([("client_encoding", "UTF8")]), out))?;
    let outcome = authenticate(&mut wire, address)?;
    // From here on the plugin's `timeout` counts, since a statement may take long.
    wire.connection.set_timeout(u64::MAX);
    Ok(outcome.map(|()| wire))
}

fn secure(wire: &Wire, privacy: Privacy) -> Result<()> {
    if privacy == Privacy::Plain {
        return Ok(());
    }
    wire.send(|out| {
        frontend::ssl_request(out);
        Ok(())
    })?;
    let fault = |what: &str| Err(Failure::bad_config("url", format!("{} {what}", wire.place)));
    match (wire.read(1)?[0], privacy) {
        (b'S', Privacy::Required(check)) => wire.checked(wire.connection.start_tls(check)),
        (b'S', _) => wire.checked(wire.connection.start_tls(TlsCheck::Nothing)),
        (b'N', Privacy::Required(_)) => fault("offers no TLS, which `sslmode` demands"),
        (b'N', _) => Ok(()),
        (b'E', _) => Err(Failure::BufferLost(format!("{} can't take a connection just now", wire.place))),
        _ => fault("is not a PostgreSQL server"),
    }
}

fn authenticate(wire: &mut Wire, address: &Address) -> Answer<()> {
    let fault = |what: &str| Failure::bad_config("url", format!("{} {what}", address.url.place()));
    let password = || {
        address.password.as_deref().map(str::as_bytes).ok_or_else(|| fault("asks for a password, and there is none"))
    };
    let mut scram = None;
    loop {
        let message = match wire.receive()? {
            Ok(message) => message,
            Err(error) => return Ok(Err(error)),
        };
        match (message, &mut scram) {
            (Message::AuthenticationCleartextPassword, _) => {
                let password = password()?;
                wire.send(|out| frontend::password_message(password, out))?;
            }
            (Message::AuthenticationMd5Password(body), _) => {
                let hash = md5_hash(address.user.as_bytes(), password()?, body.salt());
                wire.send(|out| frontend::password_message(hash.as_bytes(), out))?;
            }
            (Message::AuthenticationSasl(body), _) if body.mechanisms().any(|name| Ok(name == SCRAM_SHA_256))? => {
                let exchange = scram.insert(ScramSha256::new(password()?, ChannelBinding::unsupported()));
                wire.send(|out| frontend::sasl_initial_response(SCRAM_SHA_256, exchange.message(), out))?;
            }
            (Message::AuthenticationSaslContinue(body), Some(exchange)) => {
                exchange.update(body.data())?;
                wire.send(|out| frontend::sasl_response(exchange.message(), out))?;
            }
            (Message::AuthenticationSaslFinal(body), Some(exchange)) => {
                exchange.finish(body.data())?;
                scram = None;
            }
            (Message::ReadyForQuery(_), None) => return Ok(Ok(())),
            (Message::AuthenticationOk | Message::BackendKeyData(_), None) => {}
            (Message::ParameterStatus(_) | Message::NoticeResponse(_), _) => {}
            _ => return Err(fault("asks for a way to log in other than a password or a certificate")),
        }
    }
}
