#!/bin/sh
# Writes an authority and one certificate for all four services into a folder. Run it
# again to renew the certificate. More arguments are more names, such as DNS:mesh-1.internal.
set -eu
umask 077
mkdir -p "${1:?usage: mesh-tls.sh FOLDER [NAME...]}"
cd "$1"
shift
grep -qsxF '*.key' .gitignore || printf '\n*.key\n' >> .gitignore
names=DNS:ingress,DNS:session,DNS:agentproxy,DNS:writeback,DNS:localhost,IP:127.0.0.1
for name; do names=$names,$name; done

request() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "$@"; }
[ -f ca.key ] || request -days 3650 -subj /CN=incidentmesh-ca -keyout ca.key -out ca.crt
request -days 365 -subj /CN=incidentmesh -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
  -addext "subjectAltName=$names" -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth
