/* The commands, a file each. argv[0] is the command's name, and the result is the exit status. */
#ifndef CLI_COMMANDS_COMMANDS_H
#define CLI_COMMANDS_COMMANDS_H

int cli_restore(int argc, char **argv);
int cli_degrade(int argc, char **argv);
int cli_compare(int argc, char **argv);
int cli_evaluate(int argc, char **argv);
int cli_calibrate(int argc, char **argv);
int cli_psf(int argc, char **argv);
int cli_info(int argc, char **argv);

#endif
