use mockvisor_server::Script;

pub fn text() -> String {
    format!("{:#}", Script::json_schema())
}
