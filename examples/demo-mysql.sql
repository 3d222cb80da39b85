-- The shop that examples/demo captures on MySQL.
CREATE TABLE customers (
    id int AUTO_INCREMENT PRIMARY KEY,
    name varchar(40) NOT NULL,
    email varchar(80)
);

CREATE TABLE orders (
    id int AUTO_INCREMENT PRIMARY KEY,
    customer int NOT NULL,
    total decimal(8, 2) NOT NULL,
    status enum('placed', 'shipped') NOT NULL DEFAULT 'placed',
    FOREIGN KEY (customer) REFERENCES customers (id)
);

INSERT INTO customers (name, email) VALUES ('Ada', 'ada@example.com'), ('Grace', 'grace@example.com');
INSERT INTO orders (customer, total) VALUES (1, 12.50), (2, 99.00);

-- One step of a round: a customer signs up, orders, has an order shipped, and an old order is cleared away.
DELIMITER //
CREATE PROCEDURE do_business() BEGIN
    DECLARE step int DEFAULT coalesce(@steps, 0);
    DECLARE who text DEFAULT elt(step DIV 4 % 6 + 1, 'Edsger', 'Barbara', 'Alan', 'Frances', 'Niklaus', 'Radia');
    SET @steps = step + 1;
    CASE step % 4
        WHEN 0 THEN INSERT INTO customers (name, email) VALUES (who, concat(lower(who), '@example.com'));
        WHEN 1 THEN INSERT INTO orders (customer, total) SELECT max(id), 5 + rand() * 200 FROM customers;
        WHEN 2 THEN UPDATE orders SET status = 'shipped' WHERE status = 'placed' ORDER BY id LIMIT 1;
        ELSE DELETE FROM orders WHERE status = 'shipped' ORDER BY id LIMIT 1;
    END CASE;
END //
