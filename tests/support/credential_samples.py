"""Generated values in the formats of real credentials, so that no file hard-codes one."""

import base64
import random
import string


def generate_text(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def encode_jwt(payload):
    parts = (b'{"alg":"HS256","typ":"JWT"}', payload.encode())
    encoded_parts = (base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    return ".".join([*encoded_parts, generate_text(43)])


#: Maps each kind of credential to `(template, secret)`. `{}` marks the position of the secret.
CREDENTIALS = {
    "aws id": ("id = {}", "AKIA" + generate_text(16, string.ascii_uppercase + "234567")),
    "aws secret": ("aws_secret_access_key = {}", generate_text(20) + "/" + generate_text(19)),
    "postgres": ("postgres://admin:{}@db.example.com/x", "pw"),
    "mongodb": ("mongodb+srv://app:{}@cluster0.example.net", "s3cret!"),
    "redis": ("redis://:{}@cache:6379", "tulip42"),
    "loopback": ("mysql://root:{}@localhost/app", "Xk29fj3Ls"),
    "jdbc": ("jdbc:postgresql://db.example.com/x?user=a&password={}", "tulip42"),
    "ado": ("Server=db.example.com;User Id=sa;Password={};", "tulip42"),
    "jwt": ("Use {}.", encode_jwt('{"sub":"deploy","role":"service"}')),
    "google": ("?k={}", "AIza" + generate_text(35)),
    "pypi": ("Use {}", "pypi-" + "AgEIcHlwaS5vcmc" + generate_text(80)),
    "openai": ("Use {}", "sk-" + generate_text(48)),
    "github": ("Use {}", "ghp_" + generate_text(36)),
    "webhook": ("https://hooks.slack.com/services/{}", "T01AB/B02CD/" + generate_text(24)),
    "unknown issuer": ('SHOP_API_KEY = "{}"', generate_text(32)),
    "header": ("Authorization: Bearer {}", generate_text(30)),
    "subscript": ('os.environ["API_KEY"] = "{}"', generate_text(32)),
    "annotation": ('TOKEN: str = "{}"', generate_text(32)),
    "go declaration": ('var apiKey string = "{}"', generate_text(32)),
    "macro": ('#define API_KEY "{}"', generate_text(32)),
    "wrapper": ('token = SecretStr("{}")', generate_text(32)),
    "default argument": ('os.getenv("API_KEY", "{}")', generate_text(32)),
    "default operand": ("process.env.API_KEY || '{}'", generate_text(32)),
    "shell default": ('KEY="${{API_KEY:-{}}}"', generate_text(32)),
    "option": ("shop --api-key {}", generate_text(32)),
    "query": ("https://example.test/?key={}", generate_text(32)),
    "lower case": ("API_KEY={}", generate_text(33, string.ascii_lowercase + string.digits)),
    "token scheme": ("Authorization: token {}", generate_text(40, "0123456789abcdef")),
    "basic scheme": ("Authorization: Basic {}", base64.b64encode(b"admin:tulip42").decode()),
    "header field": ('headers["Authorization"] = "Basic {}"', generate_text(40)),
    "punctuation": ('{{"password": "{}"}}', "Tr0ub4dor&3" + "xyzQ!9fjkLm#2"),
    "unquoted punctuation": ("DB_PASSWORD={}", generate_text(7) + "!7&" + generate_text(8)),
    "curl login": ("curl -u admin:{} https://example.test", generate_text(24)),
    "slash": ("postgres://admin:{}@db.corp.test/x", "Vz9Doz/" + "cAp3ZE"),
    "slash after digits": ("postgres://admin:{}@db.corp.test/x", "47/" + generate_text(16)),
}
#: Text that resembles a credential and must not be reported as one.
PLACEHOLDERS = [
    "AKIA" + "IOSFODNN7EXAMPLE",
    "aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCY" + "EXAMPLEKEY",
    "postgres://user:password@localhost/db",
    "postgres://user:pass@db.example.com/db",
    "postgres://postgres:postgres@db:5432/app",
    "postgres://app:dev123@127.0.0.1/app",
    "postgres://app:<password>@db.example.com",
    "mysql://app:YOUR_DB_PASSWORD@db.example.com",
    "https://x-access-token:${TOKEN}@example.com/a.git",
    "https://oauth2:${{ secrets.TOKEN }}@example.com/a.git",
    "postgresql://scott:tiger@host/test",
    "redis://{user}:{password}@{host}",
    "http://localhost:3000/@scope/name",
    "Server=db;Password=${DB_PASSWORD};",
    encode_jwt('{"sub":"1234567890","name":"John Doe","iat":1516239022}'),
    "ghp_" + "x" * 36,
    "sk-ant-api03-your-key-goes-here",
    "npm_config_registry_URL_override",
    "pypi-publish-workflow-v2-template",
    "token = generate_access_token_for_user(name)",
    'os.environ["API_KEY"] = "your-api-key-goes-here"',
    'TOKEN: str = os.getenv("SERVICE_TOKEN", "")',
    'config.get("api_key", "DEFAULT_API_KEY_SETTING_NAME")',
    "Authorization: token ${GITHUB_TOKEN}",
    "Authorization: Basic " + base64.b64encode(b"username:password").decode(),
    "Authorization: Basic " + base64.b64encode(b"Aladdin:open sesame").decode(),
    "Authorization: Basic credentials",
    '{"password": "SecureP@ssw0rd123!"}',
    'password = "^[A-Za-z0-9]{8,64}$"',
    'CHALLENGE_PASSWORD = ObjectIdentifier("1.2.840.113549.1.9.7")',
    "password = b64decode(row[0].v2)",
    "https://registry.example.test:8443/a/b@v1",
    "http://localhost:${PORT}/users/a@example.test",
]
