//! Reads the executables of macOS, which name neither their compiler nor their C++ library in a
//! section.

use std::fs::File;

use memchr::memmem;
use object::read::ReadCacheRange;
use object::read::macho::{FatArch, MachOFatFile32};
use object::{Architecture, ReadCache, ReadRef};

/// Names past this are not looked at.
const MAX_NAMES_BYTES: u32 = 256 << 20;

const OWN_ARCHITECTURE: Architecture =
    if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 };

type Image<'a> = ReadCacheRange<'a, File>;

/// The names of a Mach-O file's symbols, each ended by a zero.
pub(super) struct SymbolNames<'a>(&'a [u8]);

impl<'a> SymbolNames<'a> {
    /// `None` for another format. They are read in one piece, since there can be millions.
    pub(super) fn of(file: &object::File<'a, Image<'a>>, image: Image<'a>) -> Option<Self> {
        let object::File::MachO64(file) = file else { return None };
        let mut commands = file.macho_load_commands().ok()?;
        let table =
            std::iter::from_fn(|| commands.next().ok()?).find_map(|one| one.symtab().ok()?)?;
        let size = table.strsize.get(file.endian()).min(MAX_NAMES_BYTES);
        image.read_bytes_at(table.stroff.get(file.endian()).into(), size.into()).ok().map(Self)
    }

    /// The standard library brings these into every program. The second may be mangled.
    pub(super) fn has_rust(&self) -> bool {
        self.has("\0_rust_eh_personality\0") || self.has("rust_begin_unwind\0")
    }

    pub(super) fn has_cpp(&self) -> bool {
        self.has("\0__Z")
    }

    fn has(&self, text: &str) -> bool {
        memmem::find(self.0, text.as_bytes()).is_some()
    }
}

/// The whole file, or of a universal binary the part for this processor, else its first.
pub(super) fn image(cache: &ReadCache<File>) -> Option<Image<'_>> {
    let Ok(universal) = MachOFatFile32::parse(cache) else {
        return Some(cache.range(0, cache.len().ok()?));
    };
    let parts = universal.arches();
    let own = parts.iter().find(|part| part.architecture() == OWN_ARCHITECTURE);
    let (offset, size) = own.or(parts.first())?.file_range();
    Some(cache.range(offset, size))
}

#[cfg(test)]
mod tests {
    use object::macho::{CPU_TYPE_ARM64, FAT_MAGIC, LC_SYMTAB, MH_EXECUTE, MH_MAGIC_64};

    use crate::binary::{Binary, Origin};

    /// An executable that holds only `names`. It has an empty table, as real ones do.
    fn executable(names: &str) -> Vec<u8> {
        let header = [MH_MAGIC_64, CPU_TYPE_ARM64, 0, MH_EXECUTE, 1, 24, 0, 0];
        let command = [LC_SYMTAB, 24, 56, 0, 56, names.len().try_into().unwrap()];
        let numbers = header.into_iter().chain(command).flat_map(u32::to_le_bytes);
        numbers.chain(names.bytes()).collect()
    }

    fn universal(part: &[u8]) -> Vec<u8> {
        let header = [FAT_MAGIC, 1, CPU_TYPE_ARM64, 0, 32, part.len().try_into().unwrap(), 0, 0];
        header.into_iter().flat_map(u32::to_be_bytes).chain(part.iter().copied()).collect()
    }

    fn read(bytes: &[u8]) -> Option<(Origin, bool)> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Binary::read(file.path()).map(|binary| (binary.origin, binary.uses_cpp))
    }

    #[test]
    fn the_language_is_told_from_the_symbols() {
        for (names, expected) in [
            (" \0_main\0_rust_eh_personality\0", (Origin::Rust, false)),
            (" \0__RNvCs1_7___rustc17rust_begin_unwind\0", (Origin::Rust, false)),
            (" \0_main\0__ZNSt3__14coutE\0", (Origin::Other, true)),
            (" \0_main\0_trust_eh_personality\0", (Origin::Other, false)),
        ] {
            assert_eq!(read(&executable(names)), Some(expected), "{names:?}");
            assert_eq!(read(&universal(&executable(names))), Some(expected), "{names:?}");
        }
    }

    #[test]
    fn a_file_that_is_cut_short_is_not_taken_for_rust() {
        let whole = universal(&executable(" \0_rust_eh_personality\0"));
        for length in 0..whole.len() {
            assert!(!matches!(read(&whole[..length]), Some((Origin::Rust, _))), "{length}");
        }
    }
}
