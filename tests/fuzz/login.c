// What logging in reads: known hosts, the output of 'ssh -G', and the bootstrap script's lines.
#include "host/session/bootstrap.h"
#include "host/transport/known_hosts.h"
#include "host/transport/ssh_config.h"
#include "host/transport/ssh_config_file.h"
#include "tests/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_FREE char *hosts = str_from(data, size);
	SCOPED_FREE char *settings = str_from(data, size);
	SCOPED(known_keys_deinit) struct known_keys keys = { 0 };
	SCOPED(ssh_config_deinit) struct ssh_config config = { 0 };
	SCOPED_BUF struct buf lines = { 0 };
	known_keys_parse(&keys, "[lab]:2222", "known_hosts", hosts);
	ssh_config_parse(&config, settings);
	SCOPED_FREE char *file = str_from(data, size);
	SCOPED(ssh_settings_deinit) struct ssh_settings read = { .alias = "lab" };
	err_destroy(ssh_settings_parse(&read, file, NULL));
	buf_put(&lines, data, size);
	for (char *detail; bootstrap_next(&lines, &detail) != BOOTSTRAP_NEED_MORE;)
		free(detail);
	return 0;
}
