//! Kafka's errors, sorted by what a plugin can do about them.

use rdkafka::types::RDKafkaErrorCode as Code;

#[derive(Clone, Copy, PartialEq)]
pub enum Outlook {
    Passing,
    /// A new producer may work.
    Lost,
    Lasting,
}

#[derive(Clone)]
pub struct Fault {
    pub message: String,
    pub outlook: Outlook,
}

impl Fault {
    pub fn passing(cause: impl ToString) -> Self {
        Self { message: cause.to_string(), outlook: Outlook::Passing }
    }

    pub fn lost(cause: impl ToString) -> Self {
        Self { message: cause.to_string(), outlook: Outlook::Lost }
    }

    pub fn lasting(cause: impl ToString) -> Self {
        Self { message: cause.to_string(), outlook: Outlook::Lasting }
    }

    /// For an error that the library has given up at.
    pub fn given_up(code: Code, what: &str) -> Self {
        let advice = match code {
            Code::TopicAuthorizationFailed => "; the user needs Write on the topic, and Create unless it exists",
            Code::ClusterAuthorizationFailed => "; the user needs Write on a topic, or IdempotentWrite on the cluster",
            Code::InvalidTimestamp => "; check this machine's clock",
            Code::UnsupportedCompressionType => "; choose another compression",
            Code::UnsupportedFeature | Code::UnsupportedVersion | Code::UnsupportedForMessageFormat => {
                "; the broker must support idempotent producers, as Kafka does since 0.11"
            }
            Code::InvalidTopic | Code::InvalidRequiredAcks | Code::PolicyViolation => "",
            _ => return Self::lost(format!("{what}: {code}")),
        };
        Self::lasting(format!("{what}: {code}{advice}"))
    }
}

/// The reason, if this error is about what a record batch holds. The broker's own text might quote a message.
pub fn refusal(code: Code) -> Option<&'static str> {
    match code {
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge | Code::InvalidMessageSize => {
            Some("it is too large for `max-message-bytes`, or for the topic's `max.message.bytes`")
        }
        Code::InvalidRecord | Code::InvalidDifferentRecord | Code::InvalidMessage => {
            Some("the broker finds it invalid")
        }
        _ => None,
    }
}
