package secret

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestWhichKeysAreSecrets(t *testing.T) {
	for want, keys := range map[bool]string{
		false: "x EMPTY anything placeholder Placeholder something your-api-key YOUR_API_KEY_HERE <your-openai-key> sk-no-key-required " +
			"not-needed lm-studio token-abc123 sk-xxxxxxxxxxxx dummy_key changeme sk-123456",
		true: "sk-made-up-1 made-up-key-5d1c9a7e42 madeupmadeupmadeup correct-horse-battery hunter2024 qWxZkPtrLmn 83749201 sk-test-7f3a9c",
	} {
		for _, key := range strings.Fields(keys) {
			if IsKey(key) != want {
				t.Errorf("IsKey(%q) is %v", key, !want)
			}
		}
	}
}

func TestWhichVariablesHoldSecrets(t *testing.T) {
	for want, entries := range map[bool][]string{
		false: {
			"NODE_ENV=production", "STAGE=preproduction", "LANG=en_US.UTF-8", "TZ=America/Los_Angeles", "AWS_REGION=ap-southeast-2",
			"JAVA_HOME=/usr/lib/jvm/java-17-openjdk-amd64", "TARGET=x86_64-unknown-linux-gnu", "GIT_AUTHOR_NAME=Zoë McAllister",
			"EMAIL=jane.doe@example.com", "INDEX=https://packages.example.org/simple", "NODE_OPTIONS=--max-old-space-size=4096",
			"MODEL=claude-haiku-4-5-20251001", "HOST=192.168.10.24:8080", "APP=MyShoppingCart", "CLUSTER=shop-web-production", "PYTHON=python3.12",
			"DATABASE_URL=postgres://postgres:postgres@localhost:5432/app", "SSH_KEY_FILE=/home/jane/.ssh/id_rsa",
			"API_KEY=your-api-key", "DB_PASSWORD=postgres", "DB_PASSWORD=password123", "AUTH_MODE=production", "SORT_KEY=timestamp",
			"BYPASS_MODE=permissive", "REMOTE=ssh://git@example.org/shop", "REMOTE=git@example.org:shop/web", "DSN=root:root@tcp(db:3306)/app",
		},
		true: {
			"DB_PASSWORD=swordfish", "MYSQL_PWD=swordfish", "APP_SECRET=correct horse battery", "API_KEY=blue-lamp-river",
			"DATABASE_URL=postgres://app:swordfish@db/app", "DSN=Server=db;Password=swordfish", "GH_PAT=ghp_a8Kd93mQx71LpZr04TtYw",
			"HOOK=https://hooks.example.org/T04KX/B07QZ/x8Kq2LmZp0Rt", "ID=3f2b8c1e-9a4d-4e7f-b6c5-0d1e2f3a4b5c", "X=hunter2hunter2",
			"X=forwarded-secret", "WIFI=correct-horse-battery-staple", "AWS_SECRET_ACCESS_KEY=/k8Jq2LmZp0RtY7vB3nXc5Wd9FgH1sAe4UiO6Pl",
			"ADMIN_PASSWORD=Admin@123", "DB_PW=Summer2024", "PASSWORD2=swordfish", "PASSCODE=48213977",
			"LOGIN=jane:Autumn2024", "SECRETS=tigerlily", "REMOTE=https://Summer2024@example.org", "X_SECRET=/swordfish",
			"DSN=app:Winter2024@tcp(db:3306)/app", "DATABASE_URL=postgres://app:Test@123@db/app",
		},
	} {
		for _, entry := range entries {
			if name, value, _ := strings.Cut(entry, "="); InVariable(name, value) != want {
				t.Errorf("%s: got %v", entry, !want)
			}
		}
	}
}

// Whatever its variable is called, a generated value is a secret.
func TestGeneratedValuesAreSecrets(t *testing.T) {
	const lower, digits = "abcdefghijklmnopqrstuvwxyz", "0123456789"
	upper, r := strings.ToUpper(lower), rand.New(rand.NewPCG(1, 2))
	for _, alphabet := range []string{digits, lower, digits + "abcdef", upper + "234567", lower + upper + digits, lower + upper + digits + "-_"} {
		for range 500 {
			value := make([]byte, 24+r.IntN(40))
			for i := range value {
				value[i] = alphabet[r.IntN(len(alphabet))]
			}
			if !InVariable("SETTING", string(value)) || !IsKey(string(value)) {
				t.Errorf("%s passes for an ordinary value", value)
			}
		}
	}
}
