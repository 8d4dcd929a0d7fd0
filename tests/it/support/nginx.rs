//! A real nginx in front of a test's server.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};

use super::{Project, Server, eventually};

pub struct Nginx {
    pub port: u16,
    child: Child,
}

/// Writes NAME.pem and NAME.key: a certificate for 127.0.0.1 that is its own issuer.
pub fn make_certificate(project: &Project, name: &str) {
    let args = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.pem \
         -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
    );
    let made = Command::new("openssl").args(args.split(' ')).current_dir(project.path("")).output().unwrap();
    assert!(made.status.success(), "{made:?}");
}

impl Nginx {
    /// `listen` follows the address, and `more` has further directives. The server sees `x-protocol` and `x-subject`.
    pub fn start(project: &Project, server: &Server, listen: &str, more: &str) -> Self {
        make_certificate(project, "server");
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folders =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path tmp;")).concat();
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log nginx.log; events {{}}
             http {{ access_log off; {folders} server {{
                 listen 127.0.0.1:{port} {listen}; ssl_certificate server.pem; ssl_certificate_key server.key; {more}
                 location / {{
                     proxy_pass {}; proxy_set_header x-protocol $server_protocol; proxy_set_header x-subject $ssl_client_s_dn;
                 }}
             }} }}",
            server.url
        );
        project.write("nginx.conf", &config);
        let mut command =
            Command::new(if std::path::Path::new("/usr/sbin/nginx").exists() { "/usr/sbin/nginx" } else { "nginx" });
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(project.path(""));
        let mut nginx = Self { port, child: command.spawn().expect("nginx, which scripts/test installs") };
        eventually("nginx", || {
            assert!(nginx.child.try_wait().unwrap().is_none(), "nginx has ended");
            TcpStream::connect(("127.0.0.1", port)).ok()
        });
        nginx
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
