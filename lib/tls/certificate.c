/* SPDX-License-Identifier: BSD-3-Clause */
#include "tls/certificate.h"

#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "os/system.h"

#define VALID_DAYS 3650
#define CLOCK_SKEW_DAYS 1 /* a client's clock may be behind ours */
#define SERIAL_BITS 127
#define HOST_NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-."

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIGNUM, BN_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_EXTENSION, X509_EXTENSION_free)

static bool extend(X509 *certificate, int kind, const char *value)
{
	g_autoptr(X509_EXTENSION) extension = X509V3_EXT_conf_nid(NULL, NULL, kind, value);

	return extension != NULL && X509_add_ext(certificate, extension, -1);
}

/* It is no CA, so a client that trusts it trusts nothing else by it. */
static bool fill_and_sign(X509 *certificate, EVP_PKEY *key)
{
	const char *host = g_get_host_name();
	const bool has_name = host[0] != '\0' && host[strspn(host, HOST_NAME_CHARACTERS)] == '\0';
	g_autofree char *names = g_strconcat("DNS:localhost,IP:127.0.0.1,IP:::1",
					     has_name ? ",DNS:" : NULL, host, NULL);
	g_autoptr(BIGNUM) serial = BN_new();
	/* OpenSSL looks up what it trusts by the subject, so each machine's must differ. */
	g_autofree char *id = g_uuid_string_random();
	g_autofree char *common_name = g_strconcat("weir ", id, NULL);
	X509_NAME *subject = X509_get_subject_name(certificate);

	return serial != NULL &&
	       BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
	       BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate)) &&
	       X509_set_version(certificate, X509_VERSION_3) &&
	       X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, (unsigned char *)common_name,
					  -1, -1, 0) &&
	       X509_set_issuer_name(certificate, subject) &&
	       X509_time_adj_ex(X509_getm_notBefore(certificate), -CLOCK_SKEW_DAYS, 0, NULL) &&
	       X509_time_adj_ex(X509_getm_notAfter(certificate), VALID_DAYS, 0, NULL) &&
	       X509_set_pubkey(certificate, key) &&
	       extend(certificate, NID_subject_alt_name, names) &&
	       extend(certificate, NID_basic_constraints, "critical,CA:FALSE") &&
	       extend(certificate, NID_ext_key_usage, "serverAuth") &&
	       X509_sign(certificate, key, EVP_sha256());
}

static bool write_new(int file)
{
	g_autoptr(EVP_PKEY) key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
	g_autoptr(X509) certificate = X509_new();
	g_autoptr(BIO) out = BIO_new_fd(file, BIO_NOCLOSE);

	return key != NULL && certificate != NULL && out != NULL &&
	       fill_and_sign(certificate, key) &&
	       PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL) &&
	       PEM_write_bio_X509(out, certificate) && fsync(file) == 0;
}

/* link() never replaces a file, so of several processes the first one's is used by all. */
static int make(const char *path, struct weir_error *err)
{
	g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
	const int file = g_mkstemp(draft);
	int rc = 0;

	if (file < 0)
		return WEIR_FAIL_ERRNO(err, "cannot make %s", path);
	if (!write_new(file) || (link(draft, path) != 0 && errno != EEXIST))
		rc = WEIR_FAIL_ERRNO(err, "cannot make %s", path);
	close(file);
	unlink(draft);
	return rc;
}

int weir_own_certificate_find(struct weir_own_certificate *own, struct weir_error *err)
{
	char folder[PATH_MAX];

	if (!weir_system_state_path(folder, "tls") ||
	    !weir_system_state_path(own->private_path, "tls/key.pem") ||
	    !weir_system_state_path(own->public_path, "tls/certificate.pem"))
		return WEIR_FAIL(err, EINVAL,
				 "set WEIR_STATE_DIR to the absolute path of a folder in which "
				 "weir can keep its certificate, or give --tls-cert");
	if (g_mkdir_with_parents(folder, S_IRWXU) != 0)
		return WEIR_FAIL_ERRNO(err, "cannot make %s, for weir's certificate", folder);
	return access(own->private_path, F_OK) == 0 ? 0 : make(own->private_path, err);
}

int weir_own_certificate_publish(const struct weir_own_certificate *own, const X509 *certificate,
				 struct weir_error *err)
{
	g_autoptr(BIO) pem = BIO_new(BIO_s_mem());
	g_autoptr(GError) error = NULL;
	g_autofree char *old = NULL;
	size_t old_bytes;
	char *text;

	if (pem == NULL || !PEM_write_bio_X509(pem, certificate))
		return WEIR_NO_MEMORY(err);

	const long bytes = BIO_get_mem_data(pem, &text);

	if (g_file_get_contents(own->public_path, &old, &old_bytes, NULL) &&
	    old_bytes == (size_t)bytes && memcmp(old, text, old_bytes) == 0)
		return 0;
	if (!g_file_set_contents(own->public_path, text, bytes, &error))
		return WEIR_FAIL(err, EIO, "%s", error->message);
	return 0;
}
