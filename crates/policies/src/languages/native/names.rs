//! The names of functions and types, as people write them.

const ESCAPES: [(&str, &str); 15] = [
    ("_$LT$", "<"),
    ("$LT$", "<"),
    ("$GT$", ">"),
    ("$u20$", " "),
    ("$RF$", "&"),
    ("$BP$", "*"),
    ("$LP$", "("),
    ("$RP$", ")"),
    ("$C$", ","),
    ("_$u7b$", "{"),
    ("$u7b$", "{"),
    ("$u7d$", "}"),
    ("$u5b$", "["),
    ("$u5d$", "]"),
    ("..", "::"),
];

/// lldb calls Rust's primitives by the names of C's.
const PRIMITIVES: [(&str, &str); 13] = [
    ("unsigned char", "u8"),
    ("unsigned short", "u16"),
    ("unsigned int", "u32"),
    ("unsigned long", "u64"),
    ("unsigned __int128", "u128"),
    ("signed char", "i8"),
    ("short", "i16"),
    ("int", "i32"),
    ("long", "i64"),
    ("__int128", "i128"),
    ("float", "f32"),
    ("double", "f64"),
    ("char32_t", "char"),
];

/// `Cart.add` is `Cart::add`.
pub(super) fn with_colons(name: &str) -> String {
    if name.contains("..") { name.to_owned() } else { name.replace('.', "::") }
}

/// A function's path, without its hash, generic arguments, parameters or result.
pub(super) fn function(name: &str, is_rust: bool) -> String {
    let name = name.trim_end_matches(" [opt]");
    let name = name.rsplit(" [inlined] ").next().unwrap_or(name).trim_end_matches(" [inlined]");
    if is_rust { rust_function(name) } else { cpp_function(name) }
}

fn rust_function(name: &str) -> String {
    let is_hash =
        |hash: &str| hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    let name =
        name.rsplit_once("::h").filter(|(_, hash)| is_hash(hash)).map_or(name, |(path, _)| path);
    let name = ESCAPES.iter().fold(name.to_owned(), |name, (from, to)| name.replace(from, to));
    // `<Cart as Display>::fmt` is `Cart::fmt`.
    let implementation = name.strip_prefix('<').and_then(|rest| rest.rsplit_once(">::"));
    let name = match implementation {
        Some((owner, method)) => {
            format!("{}::{method}", owner.split(" as ").next().unwrap_or(owner))
        }
        None => name,
    };
    outside(&name, '<', '>').replace("::::", "::").trim_end_matches("::").to_owned()
}

fn cpp_function(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let (path, operator) = match name.rfind("operator") {
        Some(start) if start == 0 || name[..start].ends_with([':', ' ']) => {
            let rest = &name[start..];
            let end = rest.strip_prefix("operator()").map(|_| "operator()".len());
            (&name[..start], &rest[..end.or(rest.find('(')).unwrap_or(rest.len())])
        }
        _ => (&*name, ""),
    };
    let path =
        outside(&outside(&outside(path, '<', '>'), '(', ')'), '[', ']').replace(" const", "");
    let path = if operator.is_empty() { path.trim_end_matches([' ', '&']) } else { &path };
    path.rsplit(' ').next().unwrap_or(path).trim_start_matches([':', '*', '&']).to_owned()
        + operator
}

/// The text that is not between these brackets.
fn outside(text: &str, open: char, close: char) -> String {
    let mut depth = 0_u32;
    let is_outside = |letter: &char| {
        let before = depth;
        depth = (depth + u32::from(*letter == open)).saturating_sub(u32::from(*letter == close));
        before == 0 && depth == 0
    };
    text.chars().filter(is_outside).collect()
}

/// `alloc::vec::Vec<shop::Entry, alloc::alloc::Global> *` is `&Vec<Entry>`.
pub(super) fn rust_type(name: &str) -> String {
    if let Some(target) = name.strip_suffix('*') {
        return format!("&{}", rust_type(target.trim_end()));
    }
    if let Some((item, length)) = name.strip_suffix(']').and_then(|rest| rest.rsplit_once('['))
        && length.parse::<u64>().is_ok()
    {
        return format!("[{}; {length}]", rust_type(item.trim_end()));
    }
    if let Some((_, own)) = PRIMITIVES.iter().find(|(known, _)| *known == name) {
        return (*own).to_owned();
    }
    let mut short = String::new();
    for (index, piece) in name.split("::").enumerate() {
        if index > 0 {
            short.truncate(
                short.trim_end_matches(|one: char| one.is_alphanumeric() || one == '_').len(),
            );
        }
        short += piece;
    }
    short.replace(", Global", "").replace(", RandomState", "")
}

/// A type without the standard library's default arguments.
pub(super) fn cpp_type(name: &str) -> String {
    let mut name = name.replace("__cxx11::", "").replace("__1::", "");
    for default in ["allocator", "char_traits", "less", "hash", "equal_to", "default_delete"] {
        while let Some(start) = name.find(&format!(", std::{default}<")) {
            let mut depth = 0;
            let end = name[start..].find(|letter| {
                depth += i32::from(letter == '<') - i32::from(letter == '>');
                letter == '>' && depth == 0
            });
            name.replace_range(start..end.map_or(name.len(), |end| start + end + 1), "");
        }
    }
    name.replace(" >", ">").replace("basic_string<char>", "string")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_they_are_written() {
        let display =
            "_$LT$shop..Cart$LT$T$GT$$u20$as$u20$core..fmt..Display$GT$::fmt::h0123456789abcdef";
        assert_eq!(function(display, true), "shop::Cart::fmt");
        assert_eq!(
            function("int shop::Cart<int>::add(std::pair<int, int>) const", false),
            "shop::Cart::add"
        );
        assert_eq!(function("Cart::operator<(Cart const&)", false), "Cart::operator<");
        assert_eq!(
            rust_type("alloc::vec::Vec<shop::Entry, alloc::alloc::Global> *"),
            "&Vec<Entry>"
        );
        assert_eq!(cpp_type("std::vector<int, std::allocator<int> >"), "std::vector<int>");
    }
}
