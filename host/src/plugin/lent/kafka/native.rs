//! All the unsafe code. The crate's own producer has no way to set the callback for name look-ups, through which every
//! connection goes, and which therefore enforces the grant.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;
use std::time::Duration;

use libc::addrinfo;
use rdkafka::ClientConfig;
use rdkafka::bindings::{self as sys, rd_kafka_vtype_t as Tag};
use rdkafka::client::Client;
use rdkafka::error::KafkaResult;
use rdkafka::types::{RDKafka, RDKafkaErrorCode as Code, RDKafkaMessage, RDKafkaRespErr, RDKafkaType};

use super::bindings::tailrace::kafka::client::Message;
use super::watch::{Report, Watch};

const BY_KEY: i32 = -1;

type Resolver =
    unsafe extern "C" fn(*const c_char, *const c_char, *const addrinfo, *mut *mut addrinfo, *mut c_void) -> c_int;

unsafe extern "C" {
    fn rd_kafka_conf_set_resolve_cb(conf: *mut sys::rd_kafka_conf_t, resolver: Resolver);
}

pub struct Native(Client<Watch>);

impl Native {
    pub fn new(config: &ClientConfig, watch: Watch) -> KafkaResult<Self> {
        let native = config.create_native_config()?;
        // SAFETY: the config is alive and ours. `Client::new` makes the `Watch` the callbacks' opaque, and drops it
        // only after the client, whose threads have ended by then.
        unsafe {
            rd_kafka_conf_set_resolve_cb(native.ptr(), resolve);
            sys::rd_kafka_conf_set_dr_msg_cb(native.ptr(), Some(delivered));
            sys::rd_kafka_conf_set_error_cb(native.ptr(), Some(failed));
            sys::rd_kafka_conf_set_log_cb(native.ptr(), Some(logged));
        }
        Client::new(config, native, RDKafkaType::RD_KAFKA_PRODUCER, watch).map(Self)
    }

    pub fn client(&self) -> &Client<Watch> {
        &self.0
    }

    pub fn watch(&self) -> &Watch {
        self.0.context()
    }

    /// Queues a copy of the message. Its report will have this index.
    pub fn produce(&self, index: usize, message: &Message) -> Result<(), Code> {
        let topic = CString::new(message.topic.as_str()).map_err(|_| Code::InvalidTopic)?;
        let partition = message.partition.map_or(Ok(BY_KEY), i32::try_from).map_err(|_| Code::UnknownPartition)?;
        let parts =
            |bytes: &Option<Vec<u8>>| bytes.as_ref().map_or((ptr::null(), 0), |bytes| (bytes.as_ptr(), bytes.len()));
        let ((key, key_size), (value, value_size)) = (parts(&message.key), parts(&message.value));
        // SAFETY: each pointer is good for its length during the call, which copies, and each tag is followed by the
        // types that rdkafka.h gives it. The library owns the headers after a success, and only then.
        let code: Code = unsafe {
            let headers = sys::rd_kafka_headers_new(message.headers.len());
            for (name, text) in &message.headers {
                let (name_size, size) = (name.len() as isize, text.len() as isize);
                sys::rd_kafka_header_add(headers, name.as_ptr().cast(), name_size, text.as_ptr().cast(), size);
            }
            let code = Code::from(sys::rd_kafka_producev(
                self.0.native_ptr(),
                Tag::RD_KAFKA_VTYPE_TOPIC,
                topic.as_ptr(),
                Tag::RD_KAFKA_VTYPE_PARTITION,
                partition,
                Tag::RD_KAFKA_VTYPE_MSGFLAGS,
                sys::RD_KAFKA_MSG_F_COPY,
                Tag::RD_KAFKA_VTYPE_KEY,
                key,
                key_size,
                Tag::RD_KAFKA_VTYPE_VALUE,
                value,
                value_size,
                Tag::RD_KAFKA_VTYPE_OPAQUE,
                ptr::without_provenance_mut::<c_void>(index),
                Tag::RD_KAFKA_VTYPE_HEADERS,
                headers,
                Tag::RD_KAFKA_VTYPE_END,
            ));
            if code != Code::NoError {
                sys::rd_kafka_headers_destroy(headers);
            }
            code
        };
        if code == Code::NoError { Ok(()) } else { Err(code) }
    }

    /// Runs the callbacks that are due.
    pub fn poll(&self) {
        // SAFETY: the client is alive.
        unsafe { sys::rd_kafka_poll(self.0.native_ptr(), 0) };
    }

    /// Sends what is queued, and says whether every message has had its report in time.
    pub fn flush(&self, timeout: Duration) -> bool {
        // SAFETY: the client is alive.
        let outcome = unsafe { sys::rd_kafka_flush(self.0.native_ptr(), timeout.as_millis() as c_int) };
        Code::from(outcome) == Code::NoError
    }
}

impl Drop for Native {
    /// Nothing may go out late, behind what the next producer sends.
    fn drop(&mut self) {
        // SAFETY: the client is alive, and a producer.
        unsafe {
            sys::rd_kafka_purge(self.0.native_ptr(), sys::RD_KAFKA_PURGE_F_QUEUE | sys::RD_KAFKA_PURGE_F_INFLIGHT)
        };
        self.poll();
    }
}

/// # Safety
/// `text` is null, or a C string that outlives the result.
unsafe fn lossy<'a>(text: *const c_char) -> Cow<'a, str> {
    // SAFETY: as the caller promises.
    if text.is_null() { Cow::Borrowed("") } else { unsafe { CStr::from_ptr(text) }.to_string_lossy() }
}

unsafe extern "C" fn resolve(
    host: *const c_char,
    port: *const c_char,
    hints: *const addrinfo,
    found: *mut *mut addrinfo,
    watch: *mut c_void,
) -> c_int {
    // SAFETY: the arguments are those of `getaddrinfo`, and the opaque. With the first three null, `found` holds an
    // earlier result to free.
    unsafe {
        if host.is_null() && port.is_null() && hints.is_null() {
            libc::freeaddrinfo(*found);
            return 0;
        }
        let (name, watch) = (lossy(host), &*watch.cast::<Watch>());
        match lossy(port).parse::<u16>() {
            Ok(number) if watch.admits([(&*name, number)]) => libc::getaddrinfo(host, port, hints, found),
            _ => libc::EAI_FAIL,
        }
    }
}

unsafe extern "C" fn delivered(_: *mut RDKafka, message: *const RDKafkaMessage, watch: *mut c_void) {
    // SAFETY: the message is good during the call, and the last argument is the opaque.
    let (message, watch) = unsafe { (&*message, &*watch.cast::<Watch>()) };
    let report = Report { index: message._private.addr(), partition: message.partition, code: message.err.into() };
    watch.news().reports.push(report);
}

unsafe extern "C" fn failed(_: *mut RDKafka, code: c_int, reason: *const c_char, watch: *mut c_void) {
    // SAFETY: the text is good during the call, and the last argument is the opaque.
    let (reason, watch) = unsafe { (lossy(reason), &*watch.cast::<Watch>()) };
    watch.failed(RDKafkaRespErr::try_from(code).map_or(Code::Unknown, Code::from), &reason);
}

unsafe extern "C" fn logged(client: *const RDKafka, _level: c_int, _facility: *const c_char, line: *const c_char) {
    // SAFETY: the text is good during the call, and so is the client, where there is one.
    unsafe {
        if !client.is_null()
            && let Some(watch) = sys::rd_kafka_opaque(client).cast::<Watch>().as_ref()
        {
            watch.note(&lossy(line));
        }
    }
}
