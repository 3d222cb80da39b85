//! All that the catalog holds about a table.

use serde::{Deserialize, Serialize};

use super::types::TypeInfo;
use super::{Catalog, LISTED, Listed, Oid, USER_TABLES, oid_array};
use crate::change::ColumnId;
use crate::error::{Error, Result};
use crate::source::postgres::sql;

#[derive(Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub listed: Listed,
    /// The name as it would be typed in SQL.
    pub quoted: String,
    pub partitioned: bool,
    pub logged: bool,
    pub signature: String,
    pub owner: String,
    pub owned: bool,
    /// The grants that a snapshot lacks, as SQL.
    pub missing_grants: String,
    /// Row-level security would hide rows from this user.
    pub thinned: bool,
    pub estimated_rows: u64,
    pub attributes: Vec<Attribute>,
    /// Each dropped column, and the transaction that dropped it.
    pub dropped: Vec<(ColumnId, u32)>,
    pub identity: Identity,
    pub leaves: Vec<Leaf>,
    /// The catalog row that puts it in the publication. A new one means that it was out of it for a time.
    pub membership: Option<Oid>,
    pub row_filter: Option<String>,
}

#[derive(Deserialize)]
pub struct Attribute {
    pub number: ColumnId,
    pub name: String,
    pub type_oid: Oid,
    pub modifier: i32,
    pub collation: Oid,
    pub type_name: String,
    pub nullable: bool,
    pub generated: bool,
    pub has_default: bool,
    /// The publication's column list has it, or there is none.
    pub published: bool,
    #[serde(skip)]
    pub info: TypeInfo,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// `d` (default), `i` (index), `f` (full) or `n` (nothing).
    pub kind: char,
    /// The identity's index if there is one, else a primary key that is not deferrable.
    pub key: Option<Index>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Index {
    pub constraint: Option<Oid>,
    pub columns: Vec<String>,
    /// The schemas of its operators, other than `pg_catalog`.
    pub operator_schemas: Vec<String>,
}

/// A partition that holds rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leaf {
    pub oid: Oid,
    pub quoted: String,
    pub logged: bool,
    /// Changes when it is truncated or rewritten.
    pub file: Oid,
    /// It was a table of its own first.
    pub attached: bool,
    pub identity: Identity,
}

impl Entry {
    /// The columns that rows have.
    pub fn columns(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| attribute.published && !attribute.generated)
    }

    /// Empty if it has none, or if the log would not carry all of it.
    pub fn key(&self) -> Vec<&Attribute> {
        let names = self.identity.key.iter().flat_map(|key| &key.columns);
        names.map(|name| self.columns().find(|column| column.name == *name)).collect::<Option<_>>().unwrap_or_default()
    }
}

/// SQL for a digest of a table's name, columns and key. A snapshot worker compares it under its lock.
pub fn signature(oid: &str) -> String {
    format!(
        "(SELECT pg_catalog.hashtextextended(pg_catalog.concat_ws('|', sn.nspname, sc.relname, sc.relreplident,
            (SELECT pg_catalog.array_agg(indkey::text ORDER BY indkey::text) FROM pg_catalog.pg_index
                WHERE indrelid = sc.oid AND indimmediate AND (indisprimary OR indisreplident)),
            (SELECT pg_catalog.array_agg(ROW(attnum, attname, atttypid, atttypmod, attcollation,
                attgenerated)::text ORDER BY attnum)
                FROM pg_catalog.pg_attribute WHERE attrelid = sc.oid AND attnum > 0)), 0)::text
        FROM pg_catalog.pg_class sc JOIN pg_catalog.pg_namespace sn ON sn.oid = sc.relnamespace WHERE sc.oid = {oid})"
    )
}

fn identity(table: &str) -> String {
    format!(
        "json_build_object('kind', {table}.relreplident, 'key', (
            SELECT json_build_object(
                'constraint', (SELECT min(oid::int8) FROM pg_constraint
                    WHERE conrelid = i.indrelid AND conindid = i.indexrelid AND contype IN ('p', 'u')),
                'columns', ARRAY(SELECT attname FROM generate_series(0, i.indnkeyatts - 1) place
                    JOIN pg_attribute ON attrelid = i.indrelid AND attnum = i.indkey[place] ORDER BY place),
                'operator_schemas', ARRAY(SELECT DISTINCT opcnamespace::regnamespace::text FROM pg_opclass
                    WHERE oid = ANY (i.indclass) AND opcnamespace <> 'pg_catalog'::regnamespace ORDER BY 1))
            FROM pg_index i WHERE i.indrelid = {table}.oid AND i.indimmediate AND i.indisvalid
                AND CASE {table}.relreplident WHEN 'i' THEN i.indisreplident WHEN 'n' THEN false ELSE i.indisprimary \
                END))"
    )
}

fn dropped(oid: &str) -> String {
    format!(
        "ARRAY(SELECT json_build_array(attnum, xmin::text::int8) FROM pg_attribute WHERE attrelid = {oid} AND attisdropped)"
    )
}

impl Catalog {
    /// As [`Entry::dropped`], at a fraction of the cost.
    pub async fn dropped_columns(&self, oid: Oid) -> Result<Vec<(ColumnId, u32)>> {
        self.value(&dropped(&oid.to_string())).await
    }

    /// Those of these tables that still exist. This takes no lock on them unless they have a row filter.
    pub async fn entries(&self, oids: &[Oid]) -> Result<Vec<Entry>> {
        let (by_schema, column_list, row_filter) = match self.version {
            ..150_000 => ("NULL::oid", "NULL::int2[]", "NULL::text"),
            _ => (
                "(SELECT oid FROM pg_publication_namespace WHERE pnpubid = p.oid AND pnnspid = c.relnamespace)",
                "r.prattrs::int2[]",
                "pg_get_expr(r.prqual, r.prrelid)",
            ),
        };
        let (publication, dropped) = (sql::literal(&self.publication_name), dropped("c.oid"));
        let (signature, own_identity, leaf_identity) = (signature("c.oid"), identity("c"), identity("l"));
        let query = format!(
            "SELECT {LISTED}, format('%I.%I', n.nspname, c.relname) AS quoted, c.relkind = 'p' AS partitioned,
                c.relpersistence = 'p' AS logged, {signature} AS signature,
                pg_get_userbyid(c.relowner) AS owner, pg_has_role(c.relowner, 'USAGE') AS owned,
                concat_ws(' ',
                    CASE WHEN NOT has_schema_privilege(n.oid, 'USAGE')
                        THEN format('GRANT USAGE ON SCHEMA %I TO %I;', n.nspname, current_user) END,
                    CASE WHEN NOT has_table_privilege(c.oid, 'SELECT') AND NOT coalesce((
                            SELECT bool_and(has_column_privilege(c.oid, number, 'SELECT')) FROM
                                unnest(m.columns) number), false)
                        THEN format('GRANT SELECT ON %s TO %I;', c.oid::regclass, current_user) END) AS missing_grants,
                row_security_active(c.oid) AS thinned,
                greatest(c.reltuples, t.rows, 0)::int8 AS estimated_rows,
                ARRAY(SELECT json_build_object('number', attnum, 'name', attname, 'type_oid', atttypid::int8,
                        'modifier', atttypmod, 'collation', attcollation::int8,
                        'type_name', format_type(atttypid, atttypmod), 'nullable', NOT attnotnull,
                        'generated', attgenerated <> '', 'has_default', atthasdef OR atthasmissing OR attidentity <> '',
                        'published', coalesce(attnum = ANY (m.columns), true))
                    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
                        ORDER BY attnum) AS attributes,
                {dropped} AS dropped,
                {own_identity} AS identity, coalesce(t.leaves, '[]') AS leaves, m.membership, m.row_filter
            FROM (SELECT c.* FROM {USER_TABLES} AND c.oid = ANY ({oids})) c
            JOIN pg_namespace n ON n.oid = c.relnamespace
            LEFT JOIN LATERAL (
                SELECT coalesce(wide.oid, r.oid)::int8 AS membership, {column_list} AS columns,
                    CASE WHEN wide.oid IS NULL THEN {row_filter} END AS row_filter
                FROM pg_publication p
                CROSS JOIN LATERAL (SELECT CASE WHEN p.puballtables THEN p.oid ELSE {by_schema} END AS oid) wide
                LEFT JOIN pg_publication_rel r ON r.prpubid = p.oid AND r.prrelid = c.oid
                WHERE p.pubname = {publication} OFFSET 0) m ON true
            LEFT JOIN LATERAL (
                WITH RECURSIVE tree AS (
                    SELECT inhrelid, xmin::text AS joined FROM pg_inherits WHERE inhparent = c.oid AND c.relkind = 'p'
                    UNION ALL SELECT i.inhrelid, i.xmin::text FROM pg_inherits i JOIN tree ON
                        i.inhparent = tree.inhrelid)
                SELECT sum(greatest(l.reltuples, 0)) AS rows, json_agg(json_build_object(
                    'oid', l.oid::int8, 'quoted', l.oid::regclass::text, 'file', l.relfilenode::int8,
                    'logged', l.relkind = 'r' AND l.relpersistence = 'p', 'identity', {leaf_identity},
                    'attached', tree.joined <> (SELECT xmin::text FROM pg_attribute WHERE attrelid =
                        l.oid AND attnum = -1))
                    ORDER BY l.oid) AS leaves
                FROM tree JOIN pg_class l ON l.oid = tree.inhrelid AND l.relkind <> 'p' WHERE c.relkind = 'p') t ON true
            ORDER BY n.nspname, c.relname",
            oids = oid_array(oids),
        );
        let mut entries: Vec<Entry> = self.rows(&query).await?;
        let type_oids: Vec<Oid> =
            entries.iter().flat_map(|entry| &entry.attributes).map(|each| each.type_oid).collect();
        let types = self.types(&type_oids).await?;
        for attribute in entries.iter_mut().flat_map(|entry| &mut entry.attributes) {
            let dropped = || Error::transient(format!("the type {} was dropped just now", attribute.type_name));
            attribute.info = types.get(&attribute.type_oid).cloned().ok_or_else(dropped)?;
        }
        Ok(entries)
    }
}
