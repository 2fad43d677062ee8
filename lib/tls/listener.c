/* SPDX-License-Identifier: BSD-3-Clause */
#include "tls/listener.h"

#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <glib.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <rte_common.h>

#include "os/secret.h"
#include "os/system.h"
#include "os/tcp_socket.h"
#include "tls/certificate.h"

/* For TLS 1.2, those that HTTP/2 allows. All of TLS 1.3's are such. */
#define CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"
#define KEEPALIVE_S 60

struct weir_listener {
	int fd;
	char address[WEIR_TCP_TEXT_BYTES];
	bool is_loopback;
	const char *protocol;
	SSL_CTX *tls; /* or NULL */
	const char *certificate_path; /* the file that clients may be given */
	struct weir_own_certificate own;
	struct weir_secret password; /* empty if none is needed */
};

static int check_access(const struct weir_access *access, const char *address, bool is_loopback,
			struct weir_error *err)
{
	if (access->no_tls && (access->certificate_path != NULL || access->key_path != NULL ||
			       access->client_ca_path != NULL))
		return WEIR_FAIL(err, EINVAL,
				 "--no-tls does not go with --tls-cert, --tls-key or --client-ca");
	if (access->key_path != NULL && access->certificate_path == NULL)
		return WEIR_FAIL(err, EINVAL, "--tls-key needs --tls-cert");
	if (!is_loopback && access->no_tls)
		return WEIR_FAIL(err, EINVAL, "--no-tls is only for the loopback, which %s is not",
				 address);
	if (!is_loopback && access->client_ca_path == NULL && access->password_path == NULL)
		return WEIR_FAIL(err, EINVAL,
				 "other machines can reach %s, so it needs --client-ca FILE or "
				 "--password-file FILE",
				 address);
	return 0;
}

static int read_password(struct weir_secret *password, const char *path, struct weir_error *err)
{
	const int rc = weir_password_read(password, path, err);

	if (rc == 0 && password->length < WEIR_MIN_PASSWORD_BYTES)
		return WEIR_FAIL(
			err, EINVAL,
			"password file %s: a password has at least %d characters; make one "
			"with: openssl rand -hex 16",
			path, WEIR_MIN_PASSWORD_BYTES);
	return rc;
}

/* After OpenSSL has failed to read a file. Its first error is the cause of the others. */
static int refuse_file(const char *what, const char *path, struct weir_error *err)
{
	const unsigned long code = ERR_get_error();

	ERR_clear_error();
	if (ERR_SYSTEM_ERROR(code))
		return WEIR_FAIL(err, EIO, "cannot read %s: %s", path,
				 strerror(ERR_GET_REASON(code)));
	return WEIR_FAIL(err, EINVAL, "%s does not hold %s in PEM form (OpenSSL: %s)", path, what,
			 ERR_reason_error_string(code) ?: "failed");
}

/* OpenSSL would otherwise ask at the terminal. */
static int refuse_passphrase(__rte_unused char *text, __rte_unused int bytes,
			     __rte_unused int writing, __rte_unused void *context)
{
	return -1;
}

static int load_identity(SSL_CTX *tls, const char *certificate_path, const char *key_path,
			 struct weir_error *err)
{
	struct stat status;

	SSL_CTX_set_default_passwd_cb(tls, refuse_passphrase);
	if (!SSL_CTX_use_certificate_chain_file(tls, certificate_path))
		return refuse_file("a certificate", certificate_path, err);

	const X509 *certificate = SSL_CTX_get0_certificate(tls);

	if (X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0)
		return WEIR_FAIL(err, EINVAL, "the certificate in %s has expired",
				 certificate_path);
	if (!SSL_CTX_use_PrivateKey_file(tls, key_path, SSL_FILETYPE_PEM) ||
	    !SSL_CTX_check_private_key(tls))
		return refuse_file("the certificate's key, without a passphrase and", key_path,
				   err);
	/* A group may have it, as Debian's ssl-cert does. */
	if (stat(key_path, &status) == 0 && S_ISREG(status.st_mode) &&
	    (status.st_mode & S_IRWXO) != 0)
		return WEIR_FAIL(err, EPERM,
				 "other users have access to the key in %s; chmod 600 it",
				 key_path);
	return 0;
}

static int load_own_identity(struct weir_listener *listener, struct weir_error *err)
{
	struct weir_own_certificate *own = &listener->own;
	int rc = weir_own_certificate_find(own, err);

	if (rc != 0)
		return rc;
	listener->certificate_path = own->public_path;
	rc = load_identity(listener->tls, own->private_path, own->private_path, err);
	if (rc != 0)
		weir_error_prefix(err,
				  "weir's own certificate (remove it, and weir makes a new one)");
	return rc
		       ?: weir_own_certificate_publish(own, SSL_CTX_get0_certificate(listener->tls),
						       err);
}

static int require_client_certificates(SSL_CTX *tls, const char *ca_path, struct weir_error *err)
{
	if (!SSL_CTX_load_verify_file(tls, ca_path))
		return refuse_file("a CA's certificate", ca_path, err);
	SSL_CTX_set_client_CA_list(tls, SSL_load_client_CA_file(ca_path));
	/* The file may name an intermediate CA, without the root that would let in more. */
	X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(tls), X509_V_FLAG_PARTIAL_CHAIN);
	SSL_CTX_set_verify(tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
	return 0;
}

/* ALPN. Each name that the client offers follows a byte with its length. */
static int choose_protocol(__rte_unused SSL *ssl, const unsigned char **chosen,
			   unsigned char *chosen_bytes, const unsigned char *offers,
			   unsigned int bytes, void *context)
{
	const char *protocol = ((const struct weir_listener *)context)->protocol;

	for (unsigned int i = 0; i < bytes && i + offers[i] < bytes; i += 1 + offers[i]) {
		if (offers[i] == strlen(protocol) &&
		    memcmp(&offers[i + 1], protocol, offers[i]) == 0) {
			*chosen = &offers[i + 1];
			*chosen_bytes = offers[i];
			return SSL_TLSEXT_ERR_OK;
		}
	}
	return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int start_tls(struct weir_listener *listener, const struct weir_access *access,
		     struct weir_error *err)
{
	SSL_CTX *tls = listener->tls = SSL_CTX_new(TLS_server_method());

	if (tls == NULL || !SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION) ||
	    !SSL_CTX_set_cipher_list(tls, CIPHERS))
		return WEIR_FAIL(err, EIO, "OpenSSL cannot start TLS 1.2");
	/* No session is resumed, so nothing is kept of a client that has gone. */
	SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
					 SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(tls, 0);
	SSL_CTX_set_alpn_select_cb(tls, choose_protocol, listener);
	listener->certificate_path = access->certificate_path;

	const int rc = access->certificate_path == NULL
			       ? load_own_identity(listener, err)
			       : load_identity(tls, access->certificate_path,
					       access->key_path ?: access->certificate_path, err);

	if (rc != 0 || access->client_ca_path == NULL)
		return rc;
	return require_client_certificates(tls, access->client_ca_path, err);
}

int weir_listener_open(struct weir_listener **listener, const char *address, const char *protocol,
		       const struct weir_access *access, struct weir_error *err)
{
	struct weir_listener *made = *listener = g_new0(struct weir_listener, 1);
	struct weir_tcp_address parsed;
	int rc = weir_tcp_parse(&parsed, address, err);

	made->fd = -1;
	made->protocol = protocol;
	made->is_loopback = rc == 0 && weir_tcp_is_loopback(&parsed);
	rc = rc ?: check_access(access, address, made->is_loopback, err);
	if (rc == 0 && access->password_path != NULL)
		rc = read_password(&made->password, access->password_path, err);
	if (rc == 0 && !access->no_tls)
		rc = start_tls(made, access, err);
	if (rc != 0)
		return rc;
	made->fd = weir_tcp_listen(&parsed, made->address, err);
	if (made->fd < 0)
		return made->fd;
	/*
	 * Connections inherit these. An answer's second record must not wait for an ACK, and a
	 * client that has vanished must give up its place.
	 */
	setsockopt(made->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
	setsockopt(made->fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_S}, sizeof(int));
	setsockopt(made->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	return 0;
}

void weir_listener_close(struct weir_listener *listener)
{
	if (listener == NULL)
		return;
	if (listener->fd >= 0)
		close(listener->fd);
	SSL_CTX_free(listener->tls);
	weir_secret_forget(&listener->password);
	g_free(listener);
}

void weir_listener_announce(const struct weir_listener *listener, const char *name, FILE *out)
{
	unsigned char digest[EVP_MAX_MD_SIZE];
	unsigned int bytes = 0;

	if (listener->tls == NULL) {
		fprintf(out, "%s at %s, without TLS\n", name, listener->address);
		return;
	}
	X509_digest(SSL_CTX_get0_certificate(listener->tls), EVP_sha256(), digest, &bytes);

	char *fingerprint = OPENSSL_buf2hexstr(digest, bytes);

	fprintf(out, "%s at %s, with the certificate %s\n  SHA-256 %s\n", name, listener->address,
		listener->certificate_path, fingerprint ?: "");
	OPENSSL_free(fingerprint);
}

bool weir_listener_is_loopback(const struct weir_listener *listener)
{
	return listener->is_loopback;
}

int weir_listener_take_socket(struct weir_listener *listener)
{
	const int fd = listener->fd;

	listener->fd = -1;
	return fd;
}

struct bufferevent *weir_listener_link(const struct weir_listener *listener,
				       struct event_base *base, int fd)
{
	struct bufferevent *link = NULL;
	SSL *ssl;

	if (listener->tls == NULL)
		link = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
	else if ((ssl = SSL_new(listener->tls)) != NULL)
		link = bufferevent_openssl_socket_new(base, fd, ssl, BUFFEREVENT_SSL_ACCEPTING,
						      BEV_OPT_CLOSE_ON_FREE);
	if (link == NULL)
		g_error("out of memory");
	return link;
}

bool weir_listener_admits(const struct weir_listener *listener, const char *password, size_t length)
{
	return listener->password.length == 0 ||
	       (password != NULL && weir_secret_equals(&listener->password, password, length));
}

/* What follows the name of a scheme, or NULL for another scheme. */
static const char *credentials(const char *authorization, const char *scheme)
{
	const size_t length = strlen(scheme);

	if (authorization == NULL || g_ascii_strncasecmp(authorization, scheme, length) != 0)
		return NULL;
	return authorization + length + strspn(authorization + length, " ");
}

bool weir_listener_admits_header(const struct weir_listener *listener, const char *authorization)
{
	const char *bearer = credentials(authorization, "Bearer ");
	const char *basic = credentials(authorization, "Basic ");
	size_t bytes;

	if (basic == NULL)
		return weir_listener_admits(listener, bearer, strlen(bearer ?: ""));

	g_autofree char *pair = (char *)g_base64_decode(basic, &bytes);
	const char *colon = memchr(pair, ':', bytes);
	const bool admits = colon != NULL ? weir_listener_admits(listener, colon + 1,
								 pair + bytes - (colon + 1))
					  : weir_listener_admits(listener, NULL, 0);

	explicit_bzero(pair, bytes);
	return admits;
}
