//! From a type's oid to its codec, through domains and arrays.

use std::collections::HashMap;

use serde::Deserialize;

use super::{Catalog, Oid, oid_array};
use crate::change::Kind;
use crate::error::Result;
use crate::source::postgres::codec::Codec;

#[derive(Clone)]
pub struct TypeInfo {
    pub codec: Codec,
    /// For a type that a bare literal can't be compared with, the type to cast both sides to.
    pub comparable_as: Option<String>,
    /// The nearest built-in type, unless it is one itself.
    pub base_type: Option<String>,
}

impl Default for TypeInfo {
    fn default() -> Self {
        Self { codec: Codec::Scalar(Kind::Text), comparable_as: None, base_type: None }
    }
}

#[derive(Deserialize)]
struct Type {
    oid: Oid,
    name: String,
    quoted: String,
    builtin: bool,
    needs_cast: bool,
    delimiter: char,
    /// 0 unless it is a domain.
    base: Oid,
    base_name: String,
    /// 0 unless it is an array.
    element: Oid,
}

impl Catalog {
    /// Those of these types that still exist.
    pub async fn types(&self, oids: &[Oid]) -> Result<HashMap<Oid, TypeInfo>> {
        let mut oids = oids.to_vec();
        oids.sort_unstable();
        oids.dedup();
        let query = format!(
            "WITH RECURSIVE needed AS (
                SELECT unnest({}) AS oid
                UNION SELECT greatest(typbasetype, typelem) FROM pg_type JOIN needed USING (oid))
            SELECT oid::int8, typname AS name, format_type(oid, NULL) AS quoted, typdelim AS delimiter,
                typnamespace = 'pg_catalog'::regnamespace AS builtin,
                typtype IN ('e', 'c') OR oid < 16384 AND typname LIKE 'reg%' AS needs_cast, typbasetype::int8 AS base,
                format_type(typbasetype, typtypmod) AS base_name,
                CASE WHEN typinput = 'array_in'::regproc THEN typelem::int8 ELSE 0 END AS element
            FROM pg_type JOIN needed USING (oid)",
            oid_array(&oids)
        );
        let types: HashMap<Oid, Type> =
            self.rows::<Type>(&query).await?.into_iter().map(|each| (each.oid, each)).collect();
        Ok(oids.into_iter().filter_map(|oid| Some((oid, resolve(types.get(&oid)?, &types)))).collect())
    }
}

fn resolve(of: &Type, types: &HashMap<Oid, Type>) -> TypeInfo {
    let (codec, base_type) = match (types.get(&of.base), types.get(&of.element)) {
        (Some(base), _) => {
            let base = resolve(base, types);
            return TypeInfo { base_type: base.base_type.or_else(|| Some(of.base_name.clone())), ..base };
        }
        (_, Some(element)) => {
            let TypeInfo { codec, base_type, .. } = resolve(element, types);
            // Arrays of arrays, by way of a domain, need not be square.
            let base_type =
                base_type.map(|base| if codec.kind() == Kind::Array { "jsonb".into() } else { base + "[]" });
            (Codec::Array { element: Box::new(codec), delimiter: element.delimiter as u8 }, base_type)
        }
        _ if of.builtin => (Codec::builtin(&of.name), of.needs_cast.then(|| "text".into())),
        _ => (Codec::Scalar(Kind::Text), Some("text".into())),
    };
    TypeInfo { codec, comparable_as: of.needs_cast.then(|| of.quoted.clone()), base_type }
}
