//! From nothing to a tested plugin, with only the binary.

mod agreement;
mod commands;
mod harness;
mod js;
mod kit;
mod python;
mod rust;
mod tutorial;
