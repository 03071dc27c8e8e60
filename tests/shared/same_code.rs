//! The check that `-g` changes nothing but the debug sections.

use lanelift::{Compiler, Source};
use object::{Object, ObjectSection};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Compiles a source with and without debug information. The messages must be the same too, as `-g` keeps their places
/// in another way.
pub(crate) fn check(compiler: &Compiler, source: &Source) -> Result {
    let [plain, described] = [false, true].map(|is_on| outputs(&compiler.clone().debug_info(is_on), source));
    let (plain, described) = (plain?, described?);
    match plain.iter().zip(&described).find(|(plain, described)| plain != described) {
        Some(((name, _), _)) => Err(format!("-g changes {name}").into()),
        None if plain.len() != described.len() => Err("-g adds or drops a section".into()),
        None => Ok(()),
    }
}

/// The messages and the sections, each with its name.
fn outputs(compiler: &Compiler, source: &Source) -> Result<Vec<(String, Vec<u8>)>> {
    let objects = match compiler.compile(source) {
        Ok(objects) => objects,
        Err(error) => return Ok(vec![("the errors".into(), error.to_string().into())]),
    };
    let messages = objects.report().warnings().iter().chain(objects.report().remarks());
    let mut outputs = vec![("the messages".into(), messages.map(ToString::to_string).collect::<String>().into())];
    for object in objects.files() {
        for section in object::File::parse(object.bytes())?.sections() {
            let name = section.name()?;
            let lists_symbols = name.ends_with("tab") || name.starts_with(".rela") || name == ".group";
            if !name.contains("debug_") && !lists_symbols {
                outputs.push((format!("the section {name}"), section.data()?.into()));
            }
        }
    }
    Ok(outputs)
}
