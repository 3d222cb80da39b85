//! What a WIT text promises to a component, as lines that a later text must have too.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use wit_parser::{Handle, InterfaceId, Resolve, SourceMap, Type, TypeDefKind, WorldItem};

/// The files of each package.
pub struct Text(Vec<Vec<String>>);

impl Text {
    pub fn read(folder: &Path) -> Self {
        let files = |folder: &Path| -> Vec<String> {
            let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
            let paths = paths.filter(|path| path.extension().is_some_and(|ending| ending == "wit"));
            paths.map(|path| fs::read_to_string(path).unwrap()).collect()
        };
        Self(files(&folder.join("deps")).into_iter().map(|file| vec![file]).chain([files(folder)]).collect())
    }

    pub fn edited(&self, old: &str, new: &str) -> Self {
        assert!(self.0.iter().flatten().any(|file| file.contains(old)), "it has no {old}");
        Self(self.0.iter().map(|files| files.iter().map(|file| file.replace(old, new)).collect()).collect())
    }

    fn promises(&self) -> BTreeSet<String> {
        let mut wit = Resolve::default();
        for files in &self.0 {
            let mut sources = SourceMap::new();
            files.iter().enumerate().for_each(|(nth, file)| sources.push_str(&format!("{nth}.wit"), file));
            wit.push_group(sources.parse().map_err(|(_, fault)| fault).unwrap()).unwrap();
        }
        let mut promises = BTreeSet::new();
        for (id, interface) in wit.interfaces.iter() {
            let types = interface.types.iter().map(|(name, &own)| format!("{name} = {}", spell(&wit, &Type::Id(own))));
            promises.extend(types.chain(functions(&wit, id)).map(|item| format!("{}.{item}", title(&wit, id))));
        }
        for (_, world) in wit.worlds.iter() {
            let interface = |item: &WorldItem| match item {
                WorldItem::Interface { id, .. } => Some(*id),
                _ => None,
            };
            let imports = world.imports.values().filter_map(interface);
            promises.extend(imports.map(|id| format!("world {} imports {}", world.name, title(&wit, id))));
            // All in one line, since an old component can't export any more than it did.
            let exports = world.exports.values().filter_map(interface).map(|id| (title(&wit, id), functions(&wit, id)));
            promises.insert(format!("world {} exports {:?}", world.name, exports.collect::<BTreeSet<_>>()));
        }
        promises
    }
}

pub fn broken(frozen: &Text, later: &Text) -> Vec<String> {
    frozen.promises().difference(&later.promises()).cloned().collect()
}

/// With only the major version, by which the host links.
fn title(wit: &Resolve, id: InterfaceId) -> String {
    let interface = &wit.interfaces[id];
    let package = &wit.packages[interface.package.unwrap()].name;
    let major = package.version.as_ref().unwrap().major;
    format!("{}:{}@{major}/{}", package.namespace, package.name, interface.name.as_ref().unwrap())
}

fn functions(wit: &Resolve, id: InterfaceId) -> BTreeSet<String> {
    let signatures = wit.interfaces[id].functions.values().map(|function| {
        let parameters = list(function.params.iter().map(|each| format!("{}: {}", each.name, spell(wit, &each.ty))));
        format!("{}({parameters}) -> {}", function.name, optional(wit, &function.result))
    });
    signatures.collect()
}

/// By its structure, through every alias.
fn spell(wit: &Resolve, kind: &Type) -> String {
    let Type::Id(id) = kind else { return format!("{kind:?}") };
    let definition = &wit.types[*id];
    let parts = match &definition.kind {
        TypeDefKind::Type(other) | TypeDefKind::List(other) | TypeDefKind::Option(other) => spell(wit, other),
        TypeDefKind::Resource => definition.name.clone().unwrap(),
        TypeDefKind::Handle(Handle::Own(id) | Handle::Borrow(id)) => spell(wit, &Type::Id(*id)),
        TypeDefKind::Record(record) => {
            list(record.fields.iter().map(|it| format!("{}: {}", it.name, spell(wit, &it.ty))))
        }
        TypeDefKind::Variant(all) => list(all.cases.iter().map(|it| format!("{}: {}", it.name, optional(wit, &it.ty)))),
        TypeDefKind::Enum(all) => list(all.cases.iter().map(|case| case.name.clone())),
        TypeDefKind::Flags(all) => list(all.flags.iter().map(|flag| flag.name.clone())),
        TypeDefKind::Tuple(tuple) => list(tuple.types.iter().map(|each| spell(wit, each))),
        TypeDefKind::Result(result) => list([&result.ok, &result.err].into_iter().map(|each| optional(wit, each))),
        other => panic!("say how a {} is compared", other.as_str()),
    };
    match definition.kind {
        TypeDefKind::Type(_) => parts,
        _ => format!("{}<{parts}>", definition.kind.as_str()),
    }
}

fn optional(wit: &Resolve, kind: &Option<Type>) -> String {
    kind.as_ref().map_or("_".into(), |kind| spell(wit, kind))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
