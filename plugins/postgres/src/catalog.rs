//! What the catalog says of a table.

use postgres_protocol::escape::escape_literal;
use tailrace_copy::{Existing, Name};
use tailrace_sdk::Result;

use crate::session::Session;

const COLUMNS: &str = "
    SELECT coalesce(json_agg(json_build_object(
        'name', attname, 'sql', format_type(atttypid, atttypmod),
        'cast', format_type(base.type, -1), 'base', format_type(base.type, base.modifier),
        'is_required', attnotnull, 'is_generated', attgenerated <> '') ORDER BY attnum), '[]')
    FROM pg_attribute, LATERAL (
        WITH RECURSIVE chain (type, modifier, depth) AS (
            SELECT atttypid, atttypmod, 0
            UNION ALL SELECT typbasetype, typtypmod, depth + 1 FROM chain JOIN pg_type ON oid = type WHERE typtype = 'd')
        SELECT * FROM chain ORDER BY depth DESC LIMIT 1) base
    WHERE attrelid = class.oid AND attnum > 0 AND NOT attisdropped";

/// Those that `ON CONFLICT` can use.
const KEYS: &str = "
    SELECT coalesce(json_agg(json_build_object(
        'name', (SELECT relname FROM pg_class WHERE oid = indexrelid), 'is_primary', indisprimary,
        'columns', ARRAY(
            SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1]))
    ) ORDER BY indisprimary DESC, indexrelid), '[]')
    FROM pg_index
    WHERE indrelid = class.oid AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL AND indexprs IS NULL";

pub fn describe(name: &Name, session: &mut Session) -> Result<Option<Existing>> {
    let json = session.value(&format!(
        "SELECT json_build_object('columns', ({COLUMNS}), 'keys', ({KEYS}),
            'has_heirs', relhassubclass AND relkind = 'r',
            'is_referenced', EXISTS (SELECT FROM pg_constraint WHERE confrelid = class.oid))
        FROM pg_class class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE nspname = {} AND relname = {} AND relkind IN ('r', 'p')",
        escape_literal(&name.schema),
        escape_literal(&name.table),
    ))?;
    Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
}
