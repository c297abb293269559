install_data('tranchectl.bash', rename: 'tranchectl', install_dir: datadir / 'bash-completion/completions')
install_data('tranchectl.zsh', rename: '_tranchectl', install_dir: datadir / 'zsh/vendor-completions')
