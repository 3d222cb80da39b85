//! Uses one part of the interface, or oversteps one limit, as its config says.

use std::net::{TcpStream, ToSocketAddrs};

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::*;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Probe {
    action: Action,
    /// For `reach`: the files to read, and a port on this machine to connect to.
    #[serde(default)]
    files: Vec<String>,
    #[serde(default)]
    port: u16,
    #[serde(default)]
    #[schemars(extend("writeOnly" = true))]
    token: String,
    #[serde(skip)]
    outputs: Vec<TableId>,
    #[serde(skip)]
    columns: Vec<ColumnId>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Action {
    Rebuild,
    Split,
    Route,
    EditColumns,
    Misfit,
    Reject,
    RetryOnce,
    Reach,
    Panic,
    Spin,
    Leak,
    Hoard,
}

impl Plugin for Probe {
    const NAME: &str = "probe";
    const VERSION: &str = "1.2.3";
    type Config = Self;
}

impl Transform for Probe {
    fn open(config: Self, _: &TransformSetup) -> Result<Self> {
        Ok(config)
    }

    fn map_shape(&mut self, input: Shape) -> Result<Vec<Shape>> {
        self.columns = input.columns().iter().map(|column| column.id).collect();
        let mut outputs = Vec::new();
        match self.action {
            Action::Split | Action::Route => {
                let keys = Shape::new("derived", "keys");
                keys.set_key(&[keys.add_column("id", "integer", false)]);
                outputs.push(keys);
            }
            Action::EditColumns => {
                input.rename("moved", "things");
                input.retype_column(self.columns[0], "text");
                input.drop_column(self.columns[1]);
                input.rename_column(self.columns[2], "label");
                self.columns.push(input.add_column("doubled", "integer", true));
                input.add_column("unset", "text", true);
            }
            _ => {}
        }
        outputs.insert(0, input);
        self.outputs = outputs.iter().map(Shape::id).collect();
        Ok(outputs)
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        let table = batch.tables()[0];
        let ids = || {
            let values = batch.column(table, self.columns[0], Image::After).into_iter();
            values.map(|value| if let Value::Integer(id) = value { id } else { 0 })
        };
        match self.action {
            Action::Rebuild => batch.replace(&batch.rows()),
            Action::Split => {
                let with_key = |row: Row| {
                    let after = row.after.as_ref().map(|values| values[..1].to_vec());
                    [row.clone(), Row { table: self.outputs[1], after, ..row }]
                };
                batch.replace(&batch.rows().into_iter().flat_map(with_key).collect::<Vec<_>>());
            }
            Action::Route => {
                let route = |id: i64| self.outputs.get(id as usize % 3).copied();
                let (routes, values): (Vec<_>, Vec<_>) = ids().map(|id| (route(id), Value::Integer(id))).unzip();
                batch.route(&routes);
                batch.set_column(table, Shape::new("", "").add_column("id", "integer", false), Image::After, &values);
            }
            Action::EditColumns => {
                let doubled: Vec<Value> = ids().map(|id| Value::Integer(2 * id)).collect();
                batch.set_column(table, self.columns[3], Image::After, &doubled);
                count("rows", batch.len().into());
            }
            Action::Misfit => batch.fill_column(table, self.columns[1], &Value::Text("1,\"forged\":2".into())),
            Action::Reject => {
                ids().position(|id| id == 2).into_iter().for_each(|row| batch.reject(row as u32, "it is even"))
            }
            Action::RetryOnce => {
                batch.route(&vec![None; batch.len() as usize]);
                self.action = Action::Rebuild;
                return Err(Failure::Retry { message: "not yet".into(), delay: None });
            }
            Action::Reach => self.reach(),
            Action::Panic => panic!("gave up with the token {}", self.token),
            Action::Spin => loop {
                std::hint::spin_loop();
            },
            Action::Hoard => loop {
                std::mem::forget(batch.encode("native"));
            },
            Action::Leak => loop {
                std::hint::black_box(vec![1_u8; 1 << 20].leak());
            },
        }
        Ok(())
    }
}

impl Probe {
    fn reach(&self) {
        let report = serde_json::json!({
            "files": self.files.iter().map(|path| std::fs::read_to_string(path).ok()).collect::<Vec<_>>(),
            "env": std::env::vars().collect::<Vec<_>>(),
            "connects": TcpStream::connect(("127.0.0.1", self.port)).is_ok(),
            "resolves": ("localhost", self.port).to_socket_addrs().is_ok(),
        });
        println!("reached {report} ");
    }
}

export_transform!(Probe);
