use std::collections::HashMap;
use std::time::{Duration, Instant};

use tailrace_sdk::rows::*;

const MOST_CACHED: usize = 10_000;

/// Adds each order's customer, from a web service.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Enrich {
    /// The service, which answers `GET URL/ID` with a customer's `name` and `tier`.
    url: Url,
    /// Sent as a bearer token.
    token: Secret,
    /// The column with the customer's id. Tables that lack it pass as they are.
    #[serde(default = "usual_column")]
    column: String,
    /// For how many seconds an answer is used again.
    #[serde(default = "usual_seconds", rename = "cache-seconds")]
    cache_seconds: u64,
    #[serde(skip)]
    cache: HashMap<String, (Instant, Customer)>,
}

fn usual_column() -> String {
    "customer_id".into()
}

fn usual_seconds() -> u64 {
    60
}

#[derive(Clone, Default, Deserialize)]
struct Customer {
    name: Option<String>,
    tier: Option<i64>,
}

impl RowTransform for Enrich {
    fn review(&self, needs: &Description) -> Result<()> {
        needs.needs_http(&self.url.place());
        Ok(())
    }

    fn shape(&mut self, table: &Shape) -> Result<()> {
        if table.column(&self.column).is_some() {
            table.add_column("customer_name", "text", true);
            table.add_column("customer_tier", "integer", true);
        }
        Ok(())
    }

    fn row(&mut self, mut change: Change) -> Result<Vec<Change>> {
        // Where the log omits the id, the new columns are omitted too, and a consumer keeps the customer that it has.
        if let Some(row) = &mut change.after
            && row.value(&self.column).is_some()
        {
            let customer = row.get(&self.column)?.map(|id| self.customer(id)).transpose()?.unwrap_or_default();
            row.set("customer_name", customer.name)?;
            row.set("customer_tier", customer.tier)?;
        }
        Ok(vec![change])
    }
}

impl Enrich {
    fn customer(&mut self, id: String) -> Result<Customer> {
        let lifetime = Duration::from_secs(self.cache_seconds);
        if let Some((_, customer)) = self.cache.get(&id).filter(|(since, _)| since.elapsed() < lifetime) {
            return Ok(customer.clone());
        }
        let bearer = format!("Bearer {}", self.token.reveal());
        let response = self.url.join(&id)?.get().header("authorization", &bearer)?.send()?;
        count("lookups", 1);
        // `success` turns a 429 or a 5xx into a retry, and any other refusal into a stop.
        let customer = if response.status() == 404 { Customer::default() } else { response.success()?.json()? };
        if self.cache.len() >= MOST_CACHED {
            self.cache.clear();
        }
        self.cache.insert(id, (Instant::now(), customer.clone()));
        Ok(customer)
    }
}

export_row_transform!(Enrich);
