//! The output file. The host writes its lines and syncs them, and all else goes through WASI's descriptors.

use sha2::{Digest, Sha256};
use tailrace_sdk::{Encoded, Failure, Result, files};
use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{Descriptor, DescriptorFlags, DescriptorType, ErrorCode, OpenFlags, PathFlags};

/// The notes beside the file, by the ends of their names.
pub const ROTATION: &str = "rotation";
pub const WRITER: &str = "writer";

pub struct Output {
    /// As the user wrote it, for messages.
    path: String,
    name: String,
    folder: Descriptor,
    file: Descriptor,
    /// The same file, in the host.
    lines: files::File,
    inode: (u64, u64),
    length: u64,
    /// Such as `/dev/null`, which keeps nothing and so has no length.
    is_device: bool,
}

impl Output {
    /// Opens or creates `name` in the granted folder.
    pub fn open(path: &str, name: &str) -> Result<Self> {
        let failed = |code| failure("open", path, code);
        let (folder, granted) = get_directories().into_iter().next().ok_or_else(|| failed(ErrorCode::NotPermitted))?;
        let access = DescriptorFlags::READ | DescriptorFlags::WRITE;
        let file = folder.open_at(PathFlags::SYMLINK_FOLLOW, name, OpenFlags::CREATE, access).map_err(failed)?;
        let stat = file.stat().map_err(failed)?;
        let is_device = stat.type_ == DescriptorType::CharacterDevice;
        if stat.type_ != DescriptorType::RegularFile && !is_device {
            return Err(Failure::bad_config("path", "is not a regular file; for a pipe, use the `stdout` sink"));
        }
        let lines = files::open(&granted, name).map_err(|cause| match cause.kind().as_str() {
            "missing" => moved(path),
            _ => fatal("open", path, &cause.message()),
        })?;
        let inode = file.metadata_hash().map(|hash| (hash.upper, hash.lower)).map_err(failed)?;
        let output =
            Self { path: path.into(), name: name.into(), folder, file, lines, inode, length: stat.size, is_device };
        // Both must be of one file.
        output.ensure_in_place()?;
        // A new file survives a power cut only once its folder is synced.
        if !is_device {
            output.folder.sync().map_err(failed)?;
        }
        Ok(output)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn append(&mut self, lines: &Encoded) -> Result<()> {
        self.lines.write(lines, self.length).map_err(|cause| fatal("write to", &self.path, &cause.message()))?;
        self.length += if self.is_device { 0 } else { lines.size() };
        Ok(())
    }

    /// Ends a last line that someone else left open.
    pub fn end_line(&mut self) -> Result<()> {
        if self.length > 0 && self.read(self.length - 1, 1)? != b"\n" {
            self.length += self.file.write(b"\n", self.length).map_err(self.failed("write to"))?;
        }
        Ok(())
    }

    pub fn cut(&mut self, length: u64) -> Result<()> {
        if length < self.length {
            self.file.set_size(length).map_err(self.failed("cut back"))?;
            self.length = length;
        }
        Ok(())
    }

    /// Linux reports a failed write to each open descriptor, so a sync by the host can't hide one from this.
    pub fn sync(&self) -> Result<()> {
        if self.length == 0 { Ok(()) } else { self.file.sync_data().map_err(self.failed("sync")) }
    }

    pub fn sync_behind(&self) {
        if self.length > 0 {
            self.lines.sync_behind();
        }
    }

    pub fn read(&self, offset: u64, limit: u64) -> Result<Vec<u8>> {
        Ok(self.file.read(limit, offset).map_err(self.failed("read"))?.0)
    }

    /// Whether the first bytes of every line from `offset` on pass a test, which is told if the line has no end.
    pub fn all_lines(&self, mut offset: u64, test: impl Fn(&[u8], bool) -> bool) -> Result<bool> {
        const ENOUGH: usize = 64;
        let mut start = Vec::new();
        while offset < self.length {
            let piece = self.read(offset, 1 << 16)?;
            for part in piece.split_inclusive(|&byte| byte == b'\n') {
                start.extend(part.iter().take(ENOUGH - start.len()));
                if part.ends_with(b"\n") && !test(&std::mem::take(&mut start), false) {
                    return Ok(false);
                }
            }
            offset += piece.len().max(1) as u64;
        }
        Ok(start.is_empty() || test(&start, true))
    }

    /// A digest of the last bytes before `length`.
    pub fn ending(&self, length: u64) -> Result<[u8; 32]> {
        let size = length.min(1024);
        Ok(Sha256::digest(self.read(length - size, size)?).into())
    }

    pub fn inode(&self) -> (u64, u64) {
        self.inode
    }

    /// Fails if the path no longer leads to this file.
    pub fn ensure_in_place(&self) -> Result<()> {
        let found = self.folder.metadata_hash_at(PathFlags::SYMLINK_FOLLOW, &self.name);
        if found.ok().map(|hash| (hash.upper, hash.lower)) != Some(self.inode) {
            return Err(moved(&self.path));
        }
        Ok(())
    }

    /// Fails if the file has been deleted or resized, so that its lines are sent again and not acknowledged.
    pub fn ensure_untouched(&self) -> Result<()> {
        let stat = self.file.stat().map_err(self.failed("inspect"))?;
        if stat.link_count == 0 || stat.size != self.length { Err(self.lost()) } else { Ok(()) }
    }

    /// The same, and also if it was cut to `offset` just before a write, which restores the size and leaves a hole.
    pub fn ensure_whole(&self, offset: u64) -> Result<()> {
        self.ensure_untouched()?;
        if offset < self.length && self.read(offset, 1)? == [0] { Err(self.lost()) } else { Ok(()) }
    }

    fn lost(&self) -> Failure {
        Failure::BufferLost(format!("{} was deleted or changed by another program", self.path))
    }

    pub fn has_neighbour(&self, name: &str) -> Result<bool> {
        match self.folder.stat_at(PathFlags::empty(), name) {
            Err(ErrorCode::NoEntry) => Ok(false),
            found => found.map(|_| true).map_err(self.failed("rotate")),
        }
    }

    /// Gives the file another name, and goes on in a new one.
    pub fn start_anew(&mut self, rotated: &str) -> Result<()> {
        self.folder.rename_at(&self.name, &self.folder, rotated).map_err(self.failed("rotate"))?;
        *self = Self::open(&self.path, &self.name)?;
        Ok(())
    }

    /// Notes which instance writes the lines from here on. A folder that takes no note is no reason to stop.
    pub fn sign(&self, instance: u64) {
        if !self.is_device && self.write_note(WRITER, instance.to_string().as_bytes()).is_err() {
            // An earlier note would disown these lines.
            self.folder.unlink_file_at(&self.note_name(WRITER)).ok();
        }
    }

    pub fn has_other_writer(&self, instance: u64) -> Result<bool> {
        Ok(self.read_note(WRITER)?.is_some_and(|writer| writer != instance.to_string().as_bytes()))
    }

    fn note_name(&self, kind: &str) -> String {
        format!(".{}.{kind}", self.name)
    }

    pub fn read_note(&self, kind: &str) -> Result<Option<Vec<u8>>> {
        let name = self.note_name(kind);
        match self.folder.open_at(PathFlags::empty(), &name, OpenFlags::empty(), DescriptorFlags::READ) {
            Err(ErrorCode::NoEntry | ErrorCode::NameTooLong) => Ok(None),
            opened => {
                let read = opened.and_then(|note| note.read(note.stat()?.size, 0));
                read.map(|(bytes, _)| Some(bytes)).map_err(self.failed("read the note beside"))
            }
        }
    }

    /// Replaces a note in one step, durably.
    pub fn write_note(&self, kind: &str, bytes: &[u8]) -> Result<()> {
        let (draft, failed) = (format!("{}.new", self.note_name(kind)), self.failed("write a note beside"));
        let anew = OpenFlags::CREATE | OpenFlags::TRUNCATE;
        let note = self.folder.open_at(PathFlags::empty(), &draft, anew, DescriptorFlags::WRITE).map_err(&failed)?;
        let mut written = 0;
        while written < bytes.len() {
            written += note.write(&bytes[written..], written as u64).map_err(&failed)? as usize;
        }
        note.sync_data().map_err(&failed)?;
        self.folder.rename_at(&draft, &self.folder, &self.note_name(kind)).map_err(&failed)?;
        self.folder.sync().map_err(failed)
    }

    fn failed(&self, action: &'static str) -> impl Fn(ErrorCode) -> Failure + '_ {
        move |code| failure(action, &self.path, code)
    }
}

fn failure(action: &str, path: &str, code: ErrorCode) -> Failure {
    let cause = match code {
        ErrorCode::InsufficientSpace | ErrorCode::Quota => "no space left on the disk; free some and run again",
        ErrorCode::FileTooLarge => "the file is too large for its disk or for `ulimit -f`",
        ErrorCode::Access => "permission denied",
        ErrorCode::NotPermitted => "not permitted; a link must not lead out of its folder",
        ErrorCode::IsDirectory => "it is a folder",
        ErrorCode::ReadOnly => "the disk is read-only",
        other => other.name(),
    };
    fatal(action, path, cause)
}

fn moved(path: &str) -> Failure {
    Failure::BufferLost(format!("{path} was moved away; starting a new file"))
}

fn fatal(action: &str, path: &str, cause: &str) -> Failure {
    Failure::Fatal(format!("can't {action} {path}: {cause}"))
}
