//! SeaweedFS: one store for all tests, since it takes few writes in its first 15 s, and an S3 gateway for each.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::support::{Scratch, Service, program, reserve_port};

pub const KEY_ID: &str = "AKIDTAILRACE";
pub const SECRET: &str = "hush/hush+hush";

struct Store {
    filer: Service,
    grpc_port: u16,
    _sweeper: Child,
}

static STORE: LazyLock<Store> = LazyLock::new(|| {
    let [grpc_port, master_port, volume_port] = [(); 3].map(|()| reserve_port());
    let sweeper = sweeper([("filer", grpc_port), ("master", master_port), ("volume", volume_port)]);
    let filer = Service::start(move |folder, port| {
        let mut command = weed(folder, "server");
        command.args(["-dir=.", "-ip=127.0.0.1", "-master.telemetry=false", "-filer", "-filer.localSocket=filer.sock"]);
        command.args(["-volume.max=100", "-volume.minFreeSpace=0", "-master.volumeSizeLimitMB=64"]);
        command.args([format!("-filer.port={port}"), format!("-filer.port.grpc={grpc_port}")]);
        command.args([format!("-master.port={}", reserve_port()), format!("-master.port.grpc={master_port}")]);
        command.args([format!("-volume.port={}", reserve_port()), format!("-volume.port.grpc={volume_port}")]);
        command.env("WEED_MASTER_VOLUME_GROWTH_COPY_1", "1");
        command
    });
    request(filer.port(), "POST /buckets/lake/");
    Store { filer, grpc_port, _sweeper: sweeper }
});

/// No flag moves this socket.
fn socket(role: &str, grpc_port: u16) -> String {
    format!("/tmp/seaweedfs-{role}-grpc-{grpc_port}.sock")
}

/// A static is never dropped, so a shell removes the store's sockets once the end of this process closes its input.
fn sweeper(servers: [(&str, u16); 3]) -> Child {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"read -r _; rm -f "$@""#, "sweeper"]).args(servers.map(|(role, port)| socket(role, port)));
    shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn weed(folder: &Path, role: &str) -> Command {
    let mut command = Command::new(program("seaweedfs", "weed"));
    command.current_dir(folder).env_clear().env("HOME", folder).args(["-logtostderr", role, "-ip.bind=127.0.0.1"]);
    command
}

/// The body of a successful answer. SeaweedFS does not always close the connection after it.
fn request(port: u16, line: &str) -> Vec<u8> {
    let mut server = BufReader::new(TcpStream::connect(("127.0.0.1", port)).unwrap());
    server.get_mut().write_all(format!("{line} HTTP/1.0\r\nContent-Length: 0\r\n\r\n").as_bytes()).unwrap();
    let head: Vec<String> = server.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    assert!(head[0].starts_with("HTTP/1.0 20"), "{line}: {head:?}");
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    server.read_exact(&mut body).unwrap();
    body
}

/// Anyone may read through it, and only [`KEY_ID`] may write.
pub struct Gateway {
    pub service: Service,
    grpc_port: u16,
    prefix: &'static str,
}

impl Gateway {
    /// `prefix` is the test's own part of the bucket `lake`.
    pub fn start(prefix: &'static str) -> Self {
        let (filer, grpc_port) =
            (format!("-filer=127.0.0.1:{}.{}", STORE.filer.port(), STORE.grpc_port), reserve_port());
        let service = Service::start(move |folder, port| {
            let keys = serde_json::json!([{"accessKey": KEY_ID, "secretKey": SECRET}]);
            let users = serde_json::json!({"identities": [
                {"name": "tailrace", "credentials": keys, "actions": ["Read", "Write", "List"]},
                {"name": "anonymous", "actions": ["Read", "List"]},
            ]});
            fs::write(folder.join("users.json"), users.to_string()).unwrap();
            let mut command = weed(folder, "s3");
            command.args([filer.as_str(), "-config=users.json", "-localSocket=s3.sock", "-port.iceberg=0"]);
            command.args([format!("-port={port}"), format!("-port.grpc={grpc_port}")]);
            command
        });
        Self { service, grpc_port, prefix }
    }

    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.service.port())
    }

    /// A sink without keys of its own, that reaches the bucket at `origin`.
    pub fn sink_at(&self, origin: &str, rest: &str) -> String {
        let path = format!("config.path = 's3://lake/{}'", self.prefix);
        format!("[[sink]]\nplugin = 'parquet'\nname = 's3'\n{path}\nconfig.endpoint = '{origin}'\n{rest}\n")
    }

    /// The objects' keys, less the prefix.
    pub fn keys(&self) -> Vec<String> {
        let page = request(self.service.port(), &format!("GET /lake?list-type=2&prefix={}/", self.prefix));
        let (page, start) = (String::from_utf8(page).unwrap(), format!("<Key>{}/", self.prefix));
        page.split(start.as_str()).skip(1).map(|rest| rest.split_once("</Key>").unwrap().0.to_owned()).collect()
    }

    /// A folder whose `lake` has the objects that a reader would take. DuckDB has no S3 client built in.
    pub fn fetch(&self) -> Scratch {
        let copy = Scratch::default();
        for key in self.keys().into_iter().filter(|key| key.ends_with(".parquet")) {
            let steps =
                Vec::from_iter(key.split('/').map(|step| utf8_percent_encode(step, NON_ALPHANUMERIC).to_string()));
            let content = request(self.service.port(), &format!("GET /lake/{}/{}", self.prefix, steps.join("/")));
            let path = copy.join("lake").join(&key);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        copy
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        fs::remove_file(socket("s3", self.grpc_port)).ok();
    }
}

/// Lines for a sink's section.
pub fn static_keys() -> String {
    format!("config.access-key-id = '{KEY_ID}'\nconfig.secret-access-key = '{SECRET}'\n")
}
