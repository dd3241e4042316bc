//! A release that does not fit into its record.

use crate::harness::Scene;

#[test]
fn a_release_too_large_for_its_record() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = |bytes: usize| std::iter::repeat_with(|| random.alphanumeric()).take(bytes).collect::<String>();
    for helm in [3, 4] {
        let scene = Scene::installed(helm, "@config c");
        for (bytes, status) in [(780_000, 0), (890_000, 3)] {
            scene.write("chart/unused", &noise(bytes));
            scene.run("drift upgrade app chart").expect(status, &[]).lacks(&["may not fit"]);
            scene.run("helm upgrade app chart").expect(status.min(1), &[]);
        }
        scene.must("rm chart/unused");
        let copies: String = (0..12)
            .map(|index| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{index}}}, data: *data}},"))
            .collect();
        scene.chart(&format!("@object v1 | List | annotations: &data {{a: x{} }} | items: [{copies}]", noise(120_000)));
        scene.run("piped -n $NS && exit 9; helm upgrade app chart").expect(0, &["12 to add"]).lacks(&["compresses to"]);
        for (bytes, status, text) in
            [(300_000, 1, "may not fit"), (650_000, 3, "the manifest, without the chart, compresses to 12")]
        {
            scene.chart(&format!("@config a | a: x{}\n@config b | b: x{}", noise(bytes), noise(bytes)));
            scene.run("piped -n $NS").expect(status, &[text]);
            scene.run("drift upgrade app chart").expect(3, &["the release compresses to"]);
            scene.run("helm upgrade app chart").expect(1, &["Too long"]);
        }
    }
}
