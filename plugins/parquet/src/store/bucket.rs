//! A prefix in an S3 bucket. An object appears whole or not at all, and is durable once it is answered for.

use tailrace_sdk::aws::{self, Keys};
use tailrace_sdk::http::{Method, Request, Response, Url, escape};
use tailrace_sdk::{Failure, Result};

use super::Store;
use super::signature::Unsigned;

const LONGEST_ANSWER: usize = 64 << 20;

pub struct Address {
    pub scheme: &'static str,
    /// As the Host header has it.
    pub host: String,
    /// `host:port`
    pub place: String,
    /// The bucket's path: empty where the host names it.
    pub root: String,
    pub bucket: String,
    /// Empty, or with a last `/`.
    pub prefix: String,
    pub region: String,
}

pub struct Bucket {
    address: Address,
    /// `None` for the host's.
    keys: Option<Keys>,
    /// The source of the last copy.
    copied: Option<String>,
}

enum Call<'a> {
    Get,
    List { query: &'a str },
    Put(&'a [Vec<u8>]),
    Copy { source: &'a str },
    Delete,
}

impl Bucket {
    pub fn new(address: Address, keys: Option<Keys>) -> Self {
        Self { address, keys, copied: None }
    }

    fn escaped_key(&self, path: &str) -> String {
        Vec::from_iter(format!("{}{path}", self.address.prefix).split('/').map(escape)).join("/")
    }

    fn credentials(&self) -> Result<Keys> {
        self.keys.clone().map_or_else(aws::find, Ok).map_err(|aws::Error { message, lasting }| match lasting {
            true => Failure::Fatal(message),
            false => Failure::Retry { message, delay: None },
        })
    }

    /// The answer's body, or `None` if there is no such key.
    fn call(&self, call: Call, path: &str) -> Result<Option<Vec<u8>>> {
        let Address { scheme, host, root, region, .. } = &self.address;
        let object = format!("{root}/{}", self.escaped_key(path));
        let copied;
        let mut request = Unsigned { method: "GET", host, path: &object, query: "", headers: &[], body: &[] };
        match call {
            Call::Get => {}
            Call::List { query } => {
                (request.path, request.query) = (if root.is_empty() { "/" } else { root.as_str() }, query)
            }
            Call::Put(body) => (request.method, request.body) = ("PUT", body),
            Call::Copy { source } => {
                copied = [("x-amz-copy-source", source)];
                (request.method, request.headers) = ("PUT", copied.as_slice());
            }
            Call::Delete => request.method = "DELETE",
        }
        let mark = if request.query.is_empty() { "" } else { "?" };
        let url = Url::parse("path", &format!("{scheme}://{host}{}{mark}{}", request.path, request.query))?;
        let (headers, body) = (request.sign(&self.credentials()?, region)?, request.body);
        let length: u64 = body.iter().map(|piece| piece.len() as u64).sum();
        let response = match request.method {
            "PUT" => Request::new(Method::Put, &url, headers).send_pieces(length, body),
            "DELETE" => Request::new(Method::Delete, &url, headers).send(),
            _ => Request::get(&url, headers).send(),
        }?;
        if !response.is_success() {
            return self.refusal(response, request.method, path).map_or(Ok(None), Err);
        }
        let too_long = || Failure::Fatal(format!("the answer for {path} is too long"));
        response.body(LONGEST_ANSWER)?.ok_or_else(too_long).map(Some)
    }

    /// Shows only the error's code, since its message can quote the request, with its credentials.
    fn refusal(&self, response: Response, method: &str, path: &str) -> Option<Failure> {
        let Address { bucket, prefix, region, .. } = &self.address;
        let (status, answered, usual) = (response.status(), response.to_string(), response.failure());
        let home = response.header("x-amz-bucket-region").filter(|home| home != region);
        let body = match response.body(1 << 20) {
            Ok(body) => body.unwrap_or_default(),
            Err(broken) => return Some(broken),
        };
        let body = String::from_utf8_lossy(&body);
        let code = elements(&body, "Code").next().filter(|code| code.chars().all(char::is_alphanumeric));
        let message =
            format!("{answered} ({}) to a {method} of s3://{bucket}/{prefix}{path}", code.unwrap_or("no code"));
        let advice = match (status, code.unwrap_or_default(), usual, home) {
            (_, "NoSuchKey", ..) => return None,
            (_, _, Failure::Retry { delay, .. }, _) => return Some(Failure::Retry { message, delay }),
            (_, "RequestTimeout" | "OperationAborted" | "IncompleteBody" | "XAmzContentSHA256Mismatch", ..) => {
                return Some(Failure::Retry { message, delay: None });
            }
            // The host reads them again, and whatever provides them may have renewed them by then.
            (_, "ExpiredToken", ..) if self.keys.is_none() => return Some(Failure::Retry { message, delay: None }),
            (_, "NoSuchBucket", ..) => format!("there is no bucket `{bucket}`; create it, or correct `path`"),
            (_, _, _, Some(home)) => format!("set `region` to \"{home}\""),
            (_, "RequestTimeTooSkewed", ..) => "set this machine's clock right".into(),
            (403, ..) | (_, "ExpiredToken" | "InvalidToken", ..) => {
                "check the credentials, which need s3:ListBucket, s3:GetObject, s3:PutObject and s3:DeleteObject".into()
            }
            _ => "check `region` and `endpoint`".into(),
        };
        Some(Failure::Fatal(format!("{message}: {advice}")))
    }
}

/// The text of each element of this name. All that is read here is free of XML's escapes.
fn elements<'a>(xml: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    xml.split('<').filter_map(move |part| part.strip_prefix(name)?.strip_prefix('>'))
}

fn unexpected(what: &str) -> Failure {
    Failure::Retry { message: format!("S3's answer to {what} does not say that it was done"), delay: None }
}

impl Store for Bucket {
    fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>> {
        self.call(Call::Get, path)
    }

    fn list(&mut self, folder: &str) -> Result<Vec<String>> {
        let (prefix, mut names) = (escape(&format!("{}{folder}/", self.address.prefix)), Vec::<String>::new());
        loop {
            let after = names.last().map(|last| format!("&start-after={prefix}{}", escape(last))).unwrap_or_default();
            let page = self.call(Call::List { query: &format!("list-type=2&prefix={prefix}{after}") }, folder)?;
            let (page, last) = (String::from_utf8(page.unwrap_or_default())?, names.last().cloned());
            names.extend(elements(&page, "Key").filter_map(|key| Some(key.rsplit_once('/')?.1.to_owned())));
            match elements(&page, "IsTruncated").next() {
                Some("false") => return Ok(names),
                Some("true") if names.last() != last.as_ref() => {}
                _ => return Err(unexpected("a listing")),
            }
        }
    }

    fn create(&mut self, path: &str, pieces: &[Vec<u8>]) -> Result<()> {
        self.call(Call::Put(pieces), path)?.map(drop).ok_or_else(|| unexpected("an upload"))
    }

    fn replace(&mut self, path: &str, content: Vec<u8>) -> Result<()> {
        self.create(path, &[content])
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        // Nothing is left to copy if only the answer to the removal was lost.
        if self.copied.as_deref() != Some(from) {
            let source = format!("/{}/{}", self.address.bucket, self.escaped_key(from));
            let Some(answer) = self.call(Call::Copy { source: &source }, to)? else {
                return Err(Failure::BufferLost(format!("{from} was removed by another program")));
            };
            // A copy that fails after its answer has begun has the status 200.
            if !String::from_utf8_lossy(&answer).contains("</CopyObjectResult>") {
                return Err(unexpected("a copy"));
            }
            self.copied = Some(from.into());
        }
        self.remove(from)
    }

    fn remove(&mut self, path: &str) -> Result<()> {
        self.call(Call::Delete, path).map(drop)
    }

    fn settle(&mut self) -> Result<()> {
        Ok(())
    }
}
