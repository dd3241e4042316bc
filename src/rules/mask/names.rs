//! What the name of a field, variable or flag says about its value.

use super::looks;
use super::words::Words;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Named {
    /// `secretName`, `PASSWORD_FILE`, `--token-ttl`, `host`.
    Setting,
    Unknown,
    /// `STRIPE_KEY`, `auth`: a credential if the value looks random.
    Possibly,
    /// `secret`, `PASSWORD_ADMIN`: a credential unless the value looks like a name or an address.
    Probably,
    /// `DB_PASSWORD`, `--client-secret`.
    Credential,
}

/// These also count at the end of a longer word, as in `PGPASSWORD`.
static CREDENTIALS: Words = Words::new(
    "password passwd passphrase token apikey secretkey accesskey privatekey clientsecret requirepass masterauth \
    rootpw bindpw dbpass",
);
static ABBREVIATIONS: Words = Words::new("pass pw pwd");
static PROBABLE: Words = Words::new("passwords tokens secrets credential credentials creds htpasswd authorization pin");
static POSSIBLE: Words = Words::new("key keys auth salt pepper cookie license signature sig dsn pat seed");
static BEFORE_KEY_OR_SECRET: Words = Words::new(
    "access account admin api app application auth client consumer cookie csrf encrypt encryption hmac integration \
    jwt key licence license master oauth oidc private secret service session shared signing token unseal",
);
/// With one of these, the name is that of a switch, a reference or something public.
static DISARMING: Words =
    Words::new("checksum existing public pull automount use allow enable disable require skip show max min");
static BEFORE_A_SECRETS_NAME: Words = Words::new("tls ssl cert certs certificate ca from");
/// These end a name without changing its meaning.
static ENCODINGS: Words = Words::new("b base value plain plaintext hash hashed string data txt pem");
static SETTINGS: Words = Words::new(
    "address addr age algorithm annotation arn attribute audience bucket claim class cmd command count database db \
    dbname description dir directory domain driver duration email enabled encoding encryption endpoint engine env \
    environment expiration expiry field file filename files format group header host hostname id image interval \
    issuer kind label length level lifetime limit location login method mode mount name names namespace path pattern \
    period policy port prefix protocol provider realm ref regex region registry repository role schema scheme scope \
    seconds selector server size source sslmode store strategy suffix tag timeout ttl type uri url user username \
    version vhost volume zone",
);

/// `DB_PASSWORD2`, `dbPassword` and `--db.password` all have the words `db` and `password`.
fn words_of(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for character in name.chars() {
        if character.is_ascii_alphabetic() {
            let continues = previous.is_ascii_uppercase() || previous.is_ascii_lowercase() && character.is_lowercase();
            match words.last_mut() {
                Some(word) if continues => word.push(character.to_ascii_lowercase()),
                _ => words.push(character.to_ascii_lowercase().into()),
            }
        }
        previous = character;
    }
    words
}

fn is_credential(word: &str) -> bool {
    ABBREVIATIONS.has(word) || CREDENTIALS.iter().any(|credential| word.ends_with(credential))
}

impl Named {
    pub fn of(name: &str) -> Named {
        let mut words = words_of(name);
        while words.len() > 1 && words.last().is_some_and(|last| ENCODINGS.has(last)) {
            words.pop();
        }
        let Some((last, others)) = words.split_last() else { return Named::Unknown };
        let before = others.last().map_or("", String::as_str);
        let is_variable = !name.contains(char::is_lowercase);
        let named = match last.as_str() {
            // nginx's `proxy_pass`, and the shell's working directory.
            "pass" if !is_variable && matches!(before, "proxy" | "fastcgi" | "uwsgi" | "grpc") => Named::Setting,
            "pwd" if name == "PWD" => Named::Probably,
            "secret" if BEFORE_A_SECRETS_NAME.has(before) => Named::Setting,
            // `secretKey` and `passwordKey` often name a key of a Secret.
            "key" if name == "secretKey" => Named::Probably,
            "key" | "secret" if BEFORE_KEY_OR_SECRET.has(before) => Named::Credential,
            "secret" if is_variable => Named::Credential,
            word if is_credential(word) => Named::Credential,
            word if word.ends_with("secret") || PROBABLE.has(word) => Named::Probably,
            word if POSSIBLE.has(word) => Named::Possibly,
            word if SETTINGS.has(word) => Named::Setting,
            _ if others.iter().any(|word| is_credential(word) || word == "secret") => Named::Probably,
            _ => Named::Unknown,
        };
        match others.iter().find(|word| DISARMING.has(word)).map(String::as_str) {
            Some("checksum" | "public") => Named::Setting,
            Some(_) if named > Named::Possibly => Named::Possibly,
            _ => named,
        }
    }

    /// The meaning of a field of a map that has this name, as `admin` in `passwords: {admin: ...}`.
    pub fn field(self, name: &str) -> Named {
        match Named::of(name) {
            _ if name == "value" => self,
            Named::Unknown if self >= Named::Probably => Named::Probably,
            named => named,
        }
    }

    /// Whether a value of this name is a credential as a whole.
    pub fn hides(self, value: &str) -> bool {
        let value = value.trim();
        let is_token = || !value.contains(char::is_whitespace) && !value.contains("://");
        let is_small_number = || value.len() < 6 && value.parse::<f64>().is_ok();
        let fits = match self {
            Named::Setting | Named::Unknown => false,
            Named::Possibly => is_token() && looks::is_random(value),
            Named::Probably => {
                is_token() && !looks::is_name(value) && !looks::is_locator_or_amount(value) && !is_small_number()
            }
            Named::Credential => true,
        };
        fits && !looks::is_reference_or_switch(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hides(pair: &str) -> bool {
        let (name, value) = pair.split_once('=').unwrap();
        Named::of(name).hides(value)
    }

    #[test]
    fn credentials_are_known_by_name() {
        let pairs = "DB_PASSWORD=postgres PGPASSWORD=x --client-secret=abc smtp.password=1234 adminPassword2=a \
            AWS_SECRET_ACCESS_KEY=a/b SECRET_KEY=abc SECRET_KEY_BASE=0a1b2c3d apiKey=abc APIKey=abc x-api-key=abc \
            GITHUB_TOKEN=abc MY_SECRET=abc secret=hunter2 DB_PASS=abc PASSWORD_ADMIN=hunter2 STRIPE_KEY=a1b2c3d4 \
            PASSWORD_B64=YQ== password=$ecret9! password=$2a$10$abc token=/9jXk2Lq/7bQz PROXY_PASS=abc";
        assert_eq!(Vec::from_iter(pairs.split(' ').filter(|pair| !hides(pair))), [""; 0]);
    }

    #[test]
    fn references_and_settings_are_not() {
        let pairs = "PASSWORD_FILE=pw.txt --token-ttl=15m secretName=db-1 existingSecret=db-1 secret=basic-auth \
            secretKey=password passwordKey=admin-password key=tls.crt ALLOW_EMPTY_PASSWORD=yes DB_PASSWORD=$(PW) \
            password=${PW} password=$PW clientSecret=$oidc.clientSecret token=/var/run/token checksum/secret=0a1b2c3d \
            publicKey=a1b2c3d4 automountServiceAccountToken=false proxy_pass=web bypass=all max_tokens=100000 \
            --tls-secret=prod/web-2 password_encryption=scram-sha-256 PASSWORD_MIN_LENGTH=12 tokenUrl=https://a/b \
            topologyKey=kubernetes.io/hostname auth=md5 PWD=/app password= imagePullSecret=hub2 secret=oauth2-tls";
        assert_eq!(Vec::from_iter(pairs.split(' ').filter(|pair| hides(pair))), [""; 0]);
    }
}
