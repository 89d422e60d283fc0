//! What a build's receipt says.

use std::path::PathBuf;

use opsmith::tool::Goal;
use serde_json::Value;

use super::Project;

impl Project {
    /// Of the last [`Project::script`].
    pub fn receipt(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.out_dir().join("opsmith-receipt.json")).unwrap())
            .unwrap()
    }

    /// The receipt of the build that [`Project::pipeline`] would make.
    pub fn explanation(&self) -> Value {
        serde_json::from_str(&self.pipeline(Goal::Explain).unwrap().receipt.to_line()).unwrap()
    }

    pub fn operator(&self, module: &str) -> Value {
        items(&self.receipt()["operators"])
            .find(|operator| operator["module"] == module)
            .expect("no such module")
    }

    pub fn units(&self) -> Vec<Value> {
        items(&self.receipt()["operators"]).flat_map(|operator| items(&operator["units"])).collect()
    }

    /// The units that did not come whole from the cache.
    pub fn built(&self) -> Vec<String> {
        self.units().iter().filter(|unit| unit["state"] == "built").map(name).collect()
    }

    pub fn steps(&self) -> Vec<Value> {
        self.units().iter().flat_map(|unit| items(&unit["steps"])).collect()
    }

    /// The stages that started a program, sorted, each once.
    pub fn stages_run(&self) -> Vec<String> {
        let stage = |step: &Value| step["stage"].as_str().unwrap().to_owned();
        let mut stages: Vec<_> =
            self.steps().iter().filter(|step| step["ran"] == true).map(stage).collect();
        stages.sort();
        stages.dedup();
        stages
    }

    pub fn archive_path(&self, module: &str) -> PathBuf {
        self.operator(module)["archive"].as_str().expect("no archive").into()
    }

    pub fn archive(&self, module: &str) -> Vec<u8> {
        std::fs::read(self.archive_path(module)).unwrap()
    }
}

fn items(list: &Value) -> impl Iterator<Item = Value> + use<> {
    list.as_array().cloned().unwrap_or_default().into_iter()
}

fn name(item: &Value) -> String {
    item["name"].as_str().unwrap().to_owned()
}
