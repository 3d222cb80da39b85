//! `tailrace:mysql`: the host's MySQL client, for the servers that are granted.

mod fault;
mod session;

use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime::{Result, bail};

use self::bindings::tailrace::mysql::client::{Host, HostConnection, HostError, HostOptions, Reply};
use self::fault::Fault;
use self::session::{Login, Session};
use crate::mysql_client::SslMode;
use crate::plugin::budget::Charge;
use crate::plugin::instance::State;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "tailrace:mysql/imports@1.0.0",
        imports: { default: async | trappable },
        with: {
            "tailrace:mysql/client.error": super::fault::Fault,
            "tailrace:mysql/client.options": super::Options,
            "tailrace:mysql/client.connection": super::session::Session,
        },
    });
}

pub fn link(linker: &mut Linker<State>) -> Result<()> {
    bindings::Imports::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub struct Options {
    login: Login,
    held: Charge,
}

type Answer<T> = Result<Result<T, Resource<Fault>>>;

impl Host for State {}

impl HostOptions for State {
    async fn new(&mut self, host: String, port: u16, user: String, password: String) -> Result<Resource<Options>> {
        let held = self.handles.charge(size_of::<Options>() + host.len() + user.len() + password.len())?;
        let host = host.trim_start_matches('[').trim_end_matches(']').to_owned();
        let login = Login { host, port, user, password, database: None, ssl_mode: SslMode::Preferred };
        Ok(self.table.push(Options { login, held })?)
    }

    async fn set_database(&mut self, this: Resource<Options>, name: String) -> Result<()> {
        let options = self.table.get_mut(&this)?;
        self.handles.raise(&mut options.held, name.len())?;
        options.login.database = Some(name);
        Ok(())
    }

    async fn set_ssl_mode(&mut self, this: Resource<Options>, mode: String) -> Result<()> {
        self.table.get_mut(&this)?.login.ssl_mode = match mode.as_str() {
            "disabled" => SslMode::Disabled,
            "preferred" => SslMode::Preferred,
            "required" => SslMode::Required,
            "verify-ca" => SslMode::VerifyCa,
            "verify-identity" => SslMode::VerifyIdentity,
            _ => bail!("there is no SSL mode `{mode:.40}`"),
        };
        Ok(())
    }

    async fn drop(&mut self, this: Resource<Options>) -> Result<()> {
        self.release(this)
    }
}

impl HostConnection for State {
    async fn open(&mut self, options: Resource<Options>) -> Answer<Resource<Session>> {
        let (login, trust) = (self.table.get(&options)?.login.clone(), self.trust.clone());
        let opened = match self.admit(&login.host, login.port)? {
            Ok(counted) => Session::open(&login, &trust, counted).await,
            Err(denial) => Err(Fault::lasting(denial)),
        };
        match opened {
            Ok(session) => Ok(Ok(self.table.push(session)?)),
            Err(fault) => self.reply(Err(fault)),
        }
    }

    async fn query(&mut self, this: Resource<Session>, sql: Vec<u8>) -> Answer<Reply> {
        let reply = self.table.get_mut(&this)?.reply(Some(sql)).await;
        self.reply(reply)
    }

    async fn more(&mut self, this: Resource<Session>) -> Answer<Reply> {
        let reply = self.table.get_mut(&this)?.reply(None).await;
        self.reply(reply)
    }

    async fn drop(&mut self, this: Resource<Session>) -> Result<()> {
        self.release(this)
    }
}

impl HostError for State {
    async fn message(&mut self, this: Resource<Fault>) -> Result<String> {
        Ok(self.table.get(&this)?.message.clone())
    }

    async fn code(&mut self, this: Resource<Fault>) -> Result<u16> {
        Ok(self.table.get(&this)?.code)
    }

    async fn lasting(&mut self, this: Resource<Fault>) -> Result<bool> {
        Ok(self.table.get(&this)?.is_lasting)
    }

    async fn drop(&mut self, this: Resource<Fault>) -> Result<()> {
        self.release(this)
    }
}
