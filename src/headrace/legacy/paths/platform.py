"""Files, flags, logging and the other utilities that know no graph."""

PATHS = {
    "tensorflow.python.framework.dtypes": "headrace.base.dtypes",
    "tensorflow.python.framework.errors": "headrace.base.errors",
    "tensorflow.python.framework.errors_impl": "headrace.base.errors",
    "tensorflow.python.framework.tensor_shape": "headrace.base.shapes",
    "tensorflow.python.lib.io.file_io": [
        "headrace.base.gfile:FileIO=GFile get_matching_files=Glob get_matching_files_v2=glob"
        " file_exists=Exists delete_file=Remove create_dir=MkDir recursive_create_dir=MakeDirs"
        " copy=Copy rename=Rename delete_recursively=DeleteRecursively is_directory=IsDirectory"
        " list_directory=ListDirectory walk=Walk stat=Stat"
        " read_file_to_string write_string_to_file atomic_write_string_to_file",
        "headrace.base.files:file_exists_v2=exists delete_file_v2=remove copy_v2=copy"
        " create_dir_v2=make_directory recursive_create_dir_v2=make_directories rename_v2=rename"
        " delete_recursively_v2=remove_tree is_directory_v2=is_directory"
        " list_directory_v2=list_directory walk_v2=walk stat_v2=stat",
    ],
    "tensorflow.python.platform.app": "headrace.tf.app",
    "tensorflow.python.platform.flags": "headrace.tf.flags",
    "tensorflow.python.platform.gfile": "headrace.tf.gfile",
    "tensorflow.python.platform.tf_logging": "headrace.base.logging",
    "tensorflow.python.util.all_util": "headrace.legacy.sealing:make_all *_undocumented",
    "tensorflow.python.util.compat": "headrace.base.compat",
    "tensorflow.python.compat.compat": "headrace.base.compat:forward_*",
    "tensorflow.python.util.nest": "headrace.base.nest",
}
