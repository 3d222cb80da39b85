//! From nothing to a tested plugin, with only the binary.

mod kit;
