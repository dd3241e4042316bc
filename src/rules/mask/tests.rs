//! Tables for both directions: what must go, and what must stay. `«»` marks what is masked.

use base64::prelude::*;
use serde_json::json;

use super::*;
use crate::diff::Shape;

fn with_mask<T>(string_data: Value, work: impl FnOnce(&mut Mask) -> T) -> T {
    let (rules, mut known) = (Rules::default(), Known::default());
    let holder = Holder { kind: "Secret", name: "s", shape: &Shape::default() };
    known.add_public_name("shop-backend-db");
    known.add_object(&rules, &Confidential { holder, versions: &[Json::new(&json!({"stringData": string_data}))] });
    work(&mut Mask::new(&rules, known, None))
}

#[track_caller]
fn check(string_data: Value, table: &[&str]) {
    let mut wrong = Vec::new();
    for marked in table {
        with_mask(string_data.clone(), |mask| {
            let mut value = Value::from(marked.replace(['«', '»'], ""));
            mask.values(&Path::default(), &mut value);
            let restore = |text: String, (secret, number): (&Value, &usize)| {
                text.replace(&format!("(secret {number})"), &format!("«{}»", Step::text_of(secret)))
            };
            let found = mask.numbers.iter().fold(Step::text_of(&value), restore);
            if found != *marked {
                wrong.push(found);
            }
        });
    }
    assert_eq!(wrong, [""; 0]);
}

fn masked(kind: &str, mut object: Value) -> Value {
    let holder = Holder { kind, name: "x", shape: &Shape::default() };
    with_mask(json!({"password": "sunshine"}), |mask| mask.field(holder, &Path::default(), Place::ROOT, &mut object));
    object
}

#[test]
fn credentials_are_found_by_name_in_any_syntax() {
    check(
        json!({}),
        &[
            "--client-secret=«abc» --token-ttl=15m",
            "run --password «abc» --verbose",
            "a=1\nsmtp.password=«two words»\nb=2",
            "[db]\npassword = «abc» # old\n",
            "db:\n  password: «abc»\n  user: app",
            "password: |\n  «one\n  two»\nuser: app",
            "password: '«it''s»'",
            "- name: DB_PASSWORD\n  value: «abc»\n- name: MODE\n  value: abc",
            r#"{"user":"app","password":"«a\"b»","port":1}"#,
            r#"{"config":"{\"apiKey\":\"«abc»\"}"}"#,
            r#"["--password", "«abc»"]"#,
            "<password>«abc»</password><user>app</user>",
            r#"<property name="db.password" value="«abc»"/>"#,
            "Server=db;Password=«abc»;Encrypt=true",
            "https://host/path?api_key=«abc»&page=2",
            "export PGPASSWORD=«abc»; psql",
            "DB_PASSWORD=«abc» ./run",
            "-Djavax.net.ssl.keyStorePassword=«abc» -Xmx1g",
            "port 6379\nrequirepass «abc»\n",
            "CREATE USER app PASSWORD '«abc»'; CREATE USER b IDENTIFIED BY '«def»'",
            "curl -u app:«abc» -H 'Authorization: Bearer «abc123»' host",
        ],
    );
}

#[test]
fn credentials_are_found_by_form() {
    let token = format!("see «ghp_{}»", "a1B2".repeat(9));
    let key = |body: &str| format!("-----BEGIN EC {0}-----\n{body}\n-----END EC {0}-----", "PRIVATE KEY");
    check(
        json!({}),
        &[
            "postgres://web:«abc»@db-host/web?a=b@c",
            "redis://:«p@ss/word»@cache:6379",
            "amqp://a:«one»@x,amqp://b:«two»@y",
            "https://«0a1b2c3d4e»@sentry.example.com/1",
            "app:«abc»@tcp(db:3306)/app",
            "https://hooks.slack.com/services/«T0/B0/abc»",
            &token,
            &key("«abc\ndef»"),
        ],
    );
    let mut encoded = json!({"a": BASE64_STANDARD.encode(key("planted-planted-planted"))});
    let before = encoded.clone();
    with_mask(json!({}), |mask| mask.values(&Path::default(), &mut encoded));
    assert_ne!(encoded, before);
}

#[test]
fn references_settings_and_prose_stay() {
    check(
        json!({}),
        &[
            "PASSWORD_FILE=/run/secrets/db --token-ttl 15m --password-stdin --tls-secret=prod/web",
            "password: ${DB_PASSWORD}\ntoken: {{ .token }}\nsecret: $__file{/etc/secret}\npassword: ''",
            "password:\n  secretKeyRef:\n    name: db\n    key: password",
            "export PASSWORD=\"$(cat /run/pw)\"; mysql --password=$PASSWORD; : ${TOKEN:?is needed}",
            "postgres://web:$(PASSWORD)@db ssh://git@host oci://registry:5000/app@sha256:0a1b",
            "proxy_pass http://web:8080;\nauth_basic off;",
            "Send the token to the server. Basic authentication needs a password (see the docs).",
            "if [ \"$password\" == \"x\" ]; then echo \"bad token: expected another\"; fi",
            "checksum/secret: 0a1b2c3d4e5f",
            "docker run --user 1000:1000 example.com/token:1.2 arn:aws:secretsmanager:eu:1:secret:db-1",
            "-----BEGIN CERTIFICATE-----\nMIIB0a1b2c\n-----END CERTIFICATE-----",
        ],
    );
}

#[test]
fn a_message_loses_credentials_and_keeps_its_complaint() {
    for (message, expected) in [
        ("got map[password:abc user:app]", "got map[password:(secret 1) user:app]"),
        (r#"EnvVar{Name:"DB_PASSWORD", Value:"abc"}"#, r#"EnvVar{Name:"DB_PASSWORD", Value:"(secret 1)"}"#),
        (
            r#".env[name="TOKEN"].value: expected string, got {Value:12}"#,
            r#".env[name="TOKEN"].value: expected string, got {Value:(secret 1)}"#,
        ),
        ("data.password: Invalid value: must be set", ""),
        (r#"failed to get secret: secret "db-1" not found, and the token has expired"#, ""),
    ] {
        let mut text = message.to_owned();
        with_mask(json!({}), |mask| mask.text(&mut text));
        assert_eq!(text, if expected.is_empty() { message } else { expected });
    }
}

#[test]
fn parts_of_a_secret_are_found_elsewhere() {
    let docker = json!({"auths": {"example.com": {"auth": BASE64_STANDARD.encode("robot:planted-j4")}}});
    let secret = json!({
        "dsn": "postgres://application:planted%2Fd2@db.example.com/orders", ".dockerconfigjson": docker.to_string(),
        "config.yaml": "db:\n  password: planted-f3\n  driver: postgres\n  other: Xk29dLq0", ".pgpass": "db:5432:*:app:planted-p5",
        "password-file": "planted-w7", "app.ini": "key = planted-k8", "users.txt": "\"app\" \"planted-u6\"",
    });
    check(
        secret,
        &[
            "«planted/d2» «planted-j4» «planted-f3» «Xk29dLq0» «planted-p5» «planted-u6» «planted-w7» «planted-k8»",
            "application db.example.com example.com orders driver: postgres",
        ],
    );
}

#[test]
fn a_secret_is_found_in_any_spelling() {
    check(
        json!({"a": "*pl<a>n't \"é\" q1", "b": "first 0a1b2c\nsecond line"}),
        &[
            "p: '«*pl<a>n''t \"é\" q1»'",
            "p: '«*pl<a>n''t\n  \"é\" q1»'",
            r#"«*pl\u003ca\u003en't \"\u00e9\" q1»"#,
            r#"«*pl\\u003ca\\u003en't \\\"é\\\" q1»"#,
            "«*pl&lt;a&gt;n&#39;t &#34;é&#34; q1»",
            "x=«%2Apl%3Ca%3En%27t+%22%C3%A9%22+q1»",
            "file: |\n    «first 0a1b2c\n    second line»\n",
        ],
    );
    check(
        json!({"a": "planted-b1"}),
        &["«cGxhbnRlZC1iMQ==»", "bWU6«cGxhbnRlZC1iMQ==»", "YT«pwbGFudGVkLWIx»", "«PLANTED-B1»"],
    );
}

#[test]
fn ordinary_words_of_a_secret_stay() {
    check(
        json!({
            "user": "reporting", "vhost": "default", "password": "postgres", "host": "db-0.example.com", "a": "template",
            "db-password": "shop-backend", "token": "sunshine", "region": "us-east-1", "url": "https://example.com/a",
        }),
        &[
            "postgres:16 default defaultMode template reporting db-0.example.com shop-backend us-east-1",
            "https://example.com/a",
            "«sunshine» sunshine-app sunshines /opt/sunshine",
        ],
    );
}

#[test]
fn field_names_stay_and_different_secrets_differ() {
    let object = json!({
        "args": ["--password", "one", "--port", "1"], "image": "sunshine:1", "sunshine": "sunshine",
        "env": [{"name": "TOKEN", "value": "two"}, {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"key": "token", "name": "db-1"}}}],
    });
    let mut expected = object.clone();
    expected["args"][1] = "(secret 1)".into();
    expected["env"][0]["value"] = "(secret 2)".into();
    expected["sunshine"] = "(secret 3)".into();
    assert_eq!(masked("Pod", object), expected);
    assert_eq!(
        masked("Secret", json!({"stringData": {"a": "x", "b": "(secret 1)", "c": "x"}}))["stringData"],
        json!({"a": "(secret 1)", "b": "(secret 2)", "c": "(secret 1)"})
    );
}

#[test]
fn a_secret_that_is_written_wrongly_is_masked() {
    for (kind, object) in [
        ("secret", json!({"stringData": {"a": "planted"}})),
        ("Secret", json!({"metadata": {"stringData": {"a": "planted"}}})),
        ("Secret", json!({"metadata": {"labels": {"data": {"a": "planted"}}}})),
        ("Secret", json!({"spec": {"data": {"a": "planted"}}, "a": "planted", "type": {"a": "planted"}})),
        ("Secret", json!({"stringData": {"a": {"planted": null}}})),
        (
            "Template",
            json!({"objects": [{"kind": "Secret", "data": {"a": "planted"}}, {"stringData": {"a": "planted"}}]}),
        ),
    ] {
        let masked = masked(kind, object).to_string();
        assert!(!masked.contains("planted") && masked.contains("(secret 1)"), "{masked}");
    }
}

#[test]
fn after_an_unread_secret_only_the_manifests_values_show() {
    let (rules, mut written) = (Rules::default(), Written::default());
    written.add(&json!({"a": "from-chart"}));
    let mut mask = Mask::new(&rules, Known::default(), Some(written));
    let mut value = json!({"a": "from-chart", "b": "edited", "c": "other", "replicas": 3});
    mask.values(&Path::default(), &mut value);
    assert_eq!(value, json!({"a": "from-chart", "b": "(withheld 1)", "c": "(withheld 2)", "replicas": 3}));
    let mut message = "denied the request: planted-1 is weak".to_owned();
    mask.text(&mut message);
    assert_eq!(message, "denied the request: (secret 3) is weak");
}

#[test]
fn no_text_makes_it_panic() {
    let pieces =
        "password|token|name|value|=|:| |\n|\"|'|\\|%|&#|;|é|://|@|-u|<|>|,|{|Bearer|cGxhbnRlZC1iMQ|planted-b1|\\u|$";
    let pieces = Vec::from_iter(pieces.split('|'));
    let mut rng = fastrand::Rng::with_seed(1);
    with_mask(json!({"a": "planted-b1"}), |mask| {
        for _ in 0..3000 {
            let mut text = String::from_iter((0..12).map(|_| pieces[rng.usize(..pieces.len())]));
            let mut value = Value::from(text.clone());
            mask.values(&Path::default(), &mut value);
            mask.text(&mut text);
            assert!(!format!("{value}{text}").contains("planted-b1"), "{value} {text}");
        }
    });
}
